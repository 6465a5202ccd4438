"""Saved state: the archive, and files that are written whole or not at all."""
