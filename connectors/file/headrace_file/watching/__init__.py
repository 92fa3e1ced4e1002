"""The source for folders, globs, remote files and files that are not plain text."""
