"""The destinations that encode records in a file format, and those that roll files."""
