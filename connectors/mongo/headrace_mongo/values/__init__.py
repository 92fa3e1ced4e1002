"""BSON values as a record's natural values and a hint, and back.

A hint is JSON in the shape of its value. An object has the document's names in their order. An
array has a hint for each item, or one for all. Text is a type's code. 0 means that no wire form or
JSON can change the value's type.
"""

TYPES = "mongo.types"
"""The metadata that holds the hint of `after`, or of a delete's key."""
