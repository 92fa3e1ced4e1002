"""The bare loop: fetches a page, appends its items to a file, and syncs that.

Usage: pages_to_jsonl.py URL cursor|odata

With `exact` after these, fractions keep their digits, as they do in Headrace.
"""

import os
import sys
from decimal import Decimal
from pathlib import Path

import msgspec
import urllib3

url, kind, *exact = sys.argv[1:]
pool = urllib3.connection_from_url(url)
decoder = msgspec.json.Decoder(float_hook=Decimal if exact else None)
encoder = msgspec.json.Encoder(decimal_format="number")
target = "/Orders" if kind == "odata" else "/orders"

with Path("out").open("ab", buffering=0) as file:
    while target:
        page = decoder.decode(pool.urlopen("GET", target).data)
        if kind == "odata":
            items = page["value"]
            target = items and (page.get("@odata.nextLink") or page["@odata.deltaLink"])
        else:
            items, target = page["items"], page["next"] and f"/orders?cursor={page['next']}"
        file.write(encoder.encode_lines(items))
        os.fsync(file.fileno())
