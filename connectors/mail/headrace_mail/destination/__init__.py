"""The SMTP destination."""
