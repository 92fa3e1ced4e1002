"""The destination: bulk upserts and deletes."""
