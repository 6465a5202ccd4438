"""Tests of what a report's statement assumes, and the search for rows that it serves badly."""
