"""The bare loop: reads rows, and posts them from threads, each of which has its own keys.

Usage: jsonl_to_http.py FILE URL THREADS ROWS_PER_REQUEST
"""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import urllib3

gc.disable()
path, url = sys.argv[1:3]
threads, size = map(int, sys.argv[3:])
pool = urllib3.connection_from_url(url, maxsize=threads)
target = urllib3.util.parse_url(url).request_uri
decoder = msgspec.json.Decoder(float_hook=Decimal)  # fractions keep their digits
encoder = msgspec.json.Encoder(decimal_format="number")


def post(rows: list[Any]) -> None:
    for start in range(0, len(rows), size):
        body = encoder.encode(rows[start] if size == 1 else rows[start : start + size])
        response = pool.urlopen("POST", target, body, {"content-type": "application/json"})
        assert response.status == 200


with Path(path).open("rb") as file, ThreadPoolExecutor(threads) as executor:
    while lines := list(islice(file, 16_000)):
        lanes: list[list[Any]] = [[] for _ in range(threads)]
        for row in decoder.decode_lines(b"".join(lines)):
            lanes[hash(row["id"]) % threads].append(row)
        list(executor.map(post, lanes))
