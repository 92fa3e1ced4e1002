"""An API that costs next to nothing, so that its clients are what is measured.

Usage: orders_api.py PORT FILE

    GET /orders?cursor=N    a page of the file's JSON Lines, with the next cursor
    GET /Orders?page=N      the same as OData: half as the load, and half by a delta link
    POST /orders            keeps a JSON object, or an array of them
    POST /slow              the same, answering after 20 ms
    GET /count              how many objects it has kept
    DELETE /orders          gives them as JSON Lines, and forgets them
"""

import asyncio
import re
import sys
from pathlib import Path
from typing import cast

PAGE = 1000
DELAY_SECONDS = 0.02

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *([0-9]+)")
_METADATA = b"""<Edmx><Schema Namespace="Shop">
<EntityType Name="Order"><Key><PropertyRef Name="id"/></Key>
<Property Name="id" Type="Edm.Int64"/><Property Name="price" Type="Edm.Double"/></EntityType>
<EntityContainer><EntitySet Name="Orders" EntityType="Shop.Order"/></EntityContainer>
</Schema></Edmx>"""


class Orders:
    def __init__(self, lines: list[bytes]) -> None:
        self._pages = [b",".join(lines[at : at + PAGE]) for at in range(0, len(lines), PAGE)]
        self._kept: list[bytes] = []
        self._count = 0

    def answer(self, method: bytes, target: bytes, body: bytes) -> bytes:
        if method == b"POST":
            self._kept.append(body)
            self._count += body.count(b"{")
            return b""
        if method == b"DELETE":
            kept, self._kept, self._count = self._kept, [], 0
            return b"\n".join(part.strip(b"[]\n").replace(b"},{", b"}\n{") for part in kept)
        if method == b"HEAD":
            return b""
        if target == b"/count":
            return b"%d" % self._count
        if target == b"/$metadata":
            return _METADATA
        number = int(target.partition(b"=")[2] or 0)
        return self._odata(number) if target.startswith(b"/Orders") else self._listed(number)

    def _listed(self, number: int) -> bytes:
        following = b"%d" % (number + 1) if number + 1 < len(self._pages) else b"null"
        return b'{"items":[%b],"next":%b}' % (self._pages[number], following)

    def _odata(self, number: int) -> bytes:
        count = len(self._pages)
        entities, following = (self._pages[number], number + 1) if number < count else (b"", count)
        link = b"deltaLink" if following in (count // 2, count) else b"nextLink"
        return b'{"value":[%b],"@odata.%b":"/Orders?page=%d"}' % (entities, link, following)


class Connection(asyncio.Protocol):
    def __init__(self, orders: Orders) -> None:
        self._orders, self._unread = orders, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._write = cast(asyncio.Transport, transport).write

    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, is_whole, body = self._unread.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not is_whole or (length and len(body) < int(length[1])):
            return
        self._unread = b""
        method, target, _ = head.split(b" ", 2)
        content = self._orders.answer(method, target, body)
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(content), content)
        if target == b"/slow":
            asyncio.get_running_loop().call_later(DELAY_SECONDS, self._write, reply)
        else:
            self._write(reply)


async def serve(port: int, orders: Orders) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(orders), "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Orders(Path(sys.argv[2]).read_bytes().splitlines())))
