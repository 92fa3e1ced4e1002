"""The destination: records become requests, which are sent side by side."""
