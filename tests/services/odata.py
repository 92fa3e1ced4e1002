"""odatapy's reference service, which tracks changes. Run as a script, this is that server."""

import contextlib
import sys
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import ServerHandler, WSGIRequestHandler, WSGIServer, make_server

from tests.services.base import Service, free_ports, is_listening
from tests.services.script import running

SETS = 100
"""There are the entity sets Rows0, Rows1 and so on, and as many Lines."""


class OData(Service):
    name = "odata"

    @staticmethod
    def install() -> Path:
        """It comes with the extra `test`."""
        return Path(sys.executable)

    def prepare(self, folder: Path) -> list[str | Path]:
        (self._port,) = free_ports(1)
        self.address = f"http://127.0.0.1:{self._port}"
        return running(__name__, self._port)

    def is_ready(self) -> bool:
        return is_listening(self._port)


def _application() -> Any:
    from odatapy import server
    from odatapy.edm import csdl
    from odatapy.server.adapters import ODataWSGIApp
    from odatapy.server.inmemory import InMemoryDataStore, InMemoryProcessor

    def entity_type(name: str, key: dict[str, str], others: dict[str, str]) -> Any:
        facets: dict[str, Any] = {"Decimal": {"precision": 30, "scale": 2}}
        properties = [
            csdl.CsdlProperty(name=n, type=f"Edm.{t}", nullable=n not in key, **facets.get(t, {}))
            for n, t in (key | others).items()
        ]
        references = [csdl.CsdlPropertyRef(name=n) for n in key]
        return csdl.CsdlEntityType(name=name, key=references, properties=properties, open_type=True)

    types = [
        entity_type("Row", {"id": "Int64"}, {}),
        entity_type(
            "Line",
            {"order": "Guid", "sku": "String"},
            {"price": "Decimal", "photo": "Binary", "weight": "Double", "at": "DateTimeOffset"},
        ),
    ]
    sets = [
        csdl.CsdlEntitySet(name=f"{kind.name}s{number}", type=f"Shop.{kind.name}")
        for kind in types
        for number in range(SETS)
    ]
    container = csdl.CsdlEntityContainer(name="Container", entity_sets=sets)

    class Provider(csdl.CsdlAbstractEdmProvider):
        def get_schemas(self) -> Any:
            return [csdl.CsdlSchema("Shop", entity_types=types, entity_container=container)]

    odata = server.OData.new_instance()
    handler = odata.create_handler(odata.create_service_metadata(Provider()))
    handler.register(InMemoryProcessor(InMemoryDataStore()))
    application, lock = ODataWSGIApp(handler), threading.Lock()

    def one_at_a_time(*arguments: Any) -> list[bytes]:
        """Or a write could fall between a list of changes and its delta link."""
        with lock:
            return [b"".join(application(*arguments))]

    return one_at_a_time


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Handler(WSGIRequestHandler):
    """Keeps connections open, as a service in production does."""

    disable_nagle_algorithm = True
    rfile: Any

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # clients get killed
            while self.rfile.peek(1):
                super().handle()


if __name__ == "__main__":
    ServerHandler.http_version = "1.1"
    make_server("127.0.0.1", int(sys.argv[1]), _application(), _Server, _Handler).serve_forever()
