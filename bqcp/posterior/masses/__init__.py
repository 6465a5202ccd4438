"""The gap masses, and their laws under weights."""
