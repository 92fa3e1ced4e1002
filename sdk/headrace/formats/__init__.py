"""How records and rows are spelled as bytes."""
