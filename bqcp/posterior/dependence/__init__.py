"""Rows that are not independent: their units, and how many of them count as one."""
