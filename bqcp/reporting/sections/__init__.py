"""A report's findings in words, as sections that the terminal and the page both show."""
