"""Reading and writing tables in batches, with Arrow."""
