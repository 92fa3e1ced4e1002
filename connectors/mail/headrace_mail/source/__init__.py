"""The IMAP source."""
