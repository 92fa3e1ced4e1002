"""odatapy's reference service, which tracks changes. Run as a script, this is that server."""

import sys
from pathlib import Path
from typing import Any
from wsgiref.simple_server import make_server

from tests.services.base import Service, free_ports, is_listening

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
        root = Path(__file__).parents[2]
        return ["env", f"PYTHONPATH={root}", self.install(), "-m", __name__, str(self._port)]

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
    return ODataWSGIApp(handler)


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), _application()).serve_forever()
