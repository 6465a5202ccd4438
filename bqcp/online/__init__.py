"""Predictions in service: the monitor, the gate and adaptation."""
