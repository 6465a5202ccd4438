"""Predictors that fit the model themselves, and calibrate on rows that each fit left out."""
