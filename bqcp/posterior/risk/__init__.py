"""The posterior over the risk of a bounded loss."""
