"""The source, with one reader for each mode."""
