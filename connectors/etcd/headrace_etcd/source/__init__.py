"""The source: a snapshot at one revision, then a watch."""
