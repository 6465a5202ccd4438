"""The pictures on a report's page."""
