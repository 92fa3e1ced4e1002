"""The bare loop: unordered bulk writes, each confirmed by a majority's journals.

Usage: jsonl_to_mongo.py FILE URI DATABASE COLLECTION insert|upsert

Only the upserts can be run again.
"""

import sys
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from pymongo import MongoClient, ReplaceOne

path, uri, database, name, mode = sys.argv[1:]
client: MongoClient[dict[str, Any]] = MongoClient(uri, w="majority", journal=True)
decoder = msgspec.json.Decoder()

with Path(path).open("rb") as file:
    while lines := list(islice(file, 10_000)):
        latest = {row["id"]: row for row in decoder.decode_lines(b"".join(lines))}
        if mode == "insert":
            documents = [{"_id": key, **row} for key, row in latest.items()]
            client[database][name].insert_many(documents, ordered=False)
        else:
            upserts = [ReplaceOne({"_id": key}, row, upsert=True) for key, row in latest.items()]
            client[database][name].bulk_write(upserts, ordered=False)
