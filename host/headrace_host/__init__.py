"""The Headrace host: runs pipelines of connector plugins."""
