"""What the destinations that write to SQL tables share.

`single` defines what one record does. `shapes` and `plan` reach the same result with few
statements, and `narrowing` falls back from the one to the other.
"""
