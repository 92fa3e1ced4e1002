"""The bare loop: fetches pages and appends their items to a file, which it syncs every few pages.

Usage: pages_to_jsonl.py URL cursor|odata
"""

import gc
import os
import sys
from decimal import Decimal
from itertools import count
from pathlib import Path

import msgspec
import urllib3

PAGES_PER_SYNC = 5

gc.disable()
url, kind = sys.argv[1:]
pool = urllib3.connection_from_url(url)
decoder = msgspec.json.Decoder(float_hook=Decimal)  # fractions keep their digits
encoder = msgspec.json.Encoder(decimal_format="number")
target = "/Orders" if kind == "odata" else "/orders"

with Path("out").open("ab", buffering=0) as file:
    for number in count(1):
        page = decoder.decode(pool.urlopen("GET", target).data)
        if kind == "odata":
            items = page["value"]
            target = items and (page.get("@odata.nextLink") or page["@odata.deltaLink"])
        else:
            items, target = page["items"], page["next"] and f"/orders?cursor={page['next']}"
        file.write(encoder.encode_lines(items))
        if not target or number % PAGES_PER_SYNC == 0:
            os.fsync(file.fileno())
        if not target:
            break
