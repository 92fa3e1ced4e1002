"""Moves records from a pipeline's sources to its destinations, and acks back."""
