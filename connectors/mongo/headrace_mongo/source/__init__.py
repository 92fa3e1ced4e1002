"""The source: a snapshot of collections, and then their change stream."""
