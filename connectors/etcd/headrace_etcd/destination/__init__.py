"""The destination: puts and deletes, in transactions."""
