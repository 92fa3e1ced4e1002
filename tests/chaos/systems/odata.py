from urllib.parse import urlsplit

from headrace.http import TransportConfig
from headrace.http.client import Client
from tests.chaos.checker import Promise
from tests.chaos.systems.base import Origin
from tests.services.odata import OData
from tests.support.host import source


class EntitySet(Origin):
    # A delta link brings only the last change of each entity.
    promise, has_deletes, batch = Promise.LATEST_STATE, True, 10
    # The service keeps its entities and its changes only in memory.
    spared = ("kill_server",)

    def __init__(self, site):
        self.server = site.enter_context(OData())
        self._port = site.proxy(urlsplit(self.server.address).port)
        self._client = site.enter_context(Client(self.server.address, TransportConfig()))

    def connector(self):
        """The service makes its links from the header Host, so they lead through the proxy too."""
        return source("odata", url=f"http://127.0.0.1:{self._port}", path="Rows0")

    def put(self, changes):
        rows, send = f"{self.server.address}/Rows0", self._client.request
        for change in changes:
            if change.value is None:
                response = send("DELETE", f"{rows}({change.id})")
                assert response.ok or response.status == 404, response
            elif not send("PATCH", f"{rows}({change.id})", json=change.row).ok:
                send("POST", rows, json=change.row).require_ok()


CAMPAIGNS = {"from-odata": EntitySet}
