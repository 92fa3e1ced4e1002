"""Pages through the namespace as it was at one revision."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from headrace_etcd.failures import TooLarge
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import Server

# The server limits a page only by count, so pages start small and follow the size of the values.
_FIRST_KEYS = 32
_GROWTH = 16
_PAGE_BYTES = 8 * 2**20


class Pages:
    def __init__(self, server: Server, revision: int, most_keys: int) -> None:
        self._server, self._revision, self._most_keys = server, revision, most_keys
        self._keys = min(_FIRST_KEYS, most_keys)

    def after(self, key: bytes | None, patience: float) -> Iterator[Sequence[bytes]]:
        """Fetches a page ahead. Yields an empty one whenever it has waited `patience` seconds."""
        fetcher = ThreadPoolExecutor(1)
        try:
            coming = fetcher.submit(self._fetch, key)
            while True:
                while not wait([coming], patience).done:
                    yield ()
                page = coming.result()
                if page.more:
                    coming = fetcher.submit(self._fetch, pb.KeyValue.FromString(page.kvs[-1]).key)
                yield page.kvs
                if not page.more:
                    return
        finally:
            fetcher.shutdown(wait=False)

    def _fetch(self, after: bytes | None) -> pb.RangeResponse:
        request = pb.RangeRequest(
            key=after + b"\0" if after else self._server.first_key,
            range_end=self._server.end_key,
            revision=self._revision,
        )
        while True:
            request.limit = self._keys
            try:
                page = self._server.range(request)
            except TooLarge:
                if self._keys == 1:
                    raise
                self._keys = max(1, self._keys // _GROWTH)
            else:
                fitting = max(1, self._keys * _PAGE_BYTES // page.ByteSize())
                self._keys = min(fitting, self._keys * _GROWTH, self._most_keys)
                return page
