"""Reports and their checks, and draws for ArviZ."""
