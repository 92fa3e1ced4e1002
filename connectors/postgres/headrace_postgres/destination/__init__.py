"""Keeps tables in step with records."""
