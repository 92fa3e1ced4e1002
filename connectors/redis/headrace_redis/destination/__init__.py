"""The destination: records become commands, which run as one transaction."""
