"""The source: one reader for each kind of endpoint."""
