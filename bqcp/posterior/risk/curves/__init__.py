"""Each calibration row's loss as the threshold rises: a table, a function, or known steps."""
