"""The posterior over the share of selected rows that are right."""
