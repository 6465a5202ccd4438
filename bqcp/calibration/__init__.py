"""The calibration set, which builds posteriors from a weighting and answers with thresholds."""
