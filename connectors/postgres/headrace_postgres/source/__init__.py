"""The source: a snapshot by COPY, then logical replication."""
