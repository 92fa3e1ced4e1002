"""An API that journals its changes and lists them as a feed. Run as a script, this serves it."""

import sys
import threading
from pathlib import Path

from headrace.http import TransportConfig
from headrace.http.client import Client
from headrace.values import from_json, to_json
from tests.chaos.checker import Change
from tests.chaos.systems.base import Origin, Target, change_in
from tests.services.base import Service, free_ports, is_listening
from tests.services.script import Journal, running
from tests.support.host import destination, source
from tests.support.http import Reply, Server

_PAGE = 25


class Api(Service):
    name = "api"

    @staticmethod
    def install():
        return Path(sys.executable)

    def prepare(self, folder):
        (self.port,) = free_ports(1)
        self.address = f"http://127.0.0.1:{self.port}"
        return running(__name__, self.port)

    def is_ready(self):
        return is_listening(self.port)


class Endpoint:
    def __init__(self, site):
        self.server = site.enter_context(Api())
        self.url = f"http://127.0.0.1:{site.proxy(self.server.port)}"


class Feed(Endpoint, Origin):
    def __init__(self, site):
        super().__init__(site)
        self._client = site.enter_context(Client(self.server.address, TransportConfig()))

    def connector(self):
        shape = {"records.path": "items", "keyFields": "id", "pagination.type": "link"}
        # By default the whole list comes again every five minutes, which no campaign can wait for.
        feed = {"afterLastPage": "follow", "pollingPeriod": "200ms"}
        return source("http", url=f"{self.url}/changes", **shape, **feed)

    def put(self, changes):
        rows = [change.row for change in changes]
        self._client.request("POST", f"{self.server.address}/changes", json=rows).require_ok()


class Rows(Endpoint, Target):
    has_deletes = True

    def connector(self):
        # A delete needs its key in the address, and a method.
        return destination("http", url=f"{self.url}/rows/{{{{ .Key.id }}}}", deleteMethod="DELETE")

    def changes(self):
        return list(map(change_in, _rows_in(Journal(self.server.folder))))


def _rows_in(journal):
    return [row for entry in journal.entries() for row in from_json(entry)]


def _serve(port):
    journal, lock = Journal(Path()), threading.Lock()
    rows = _rows_in(journal)

    def keep(new):
        with lock:
            journal.add(to_json(new))
            rows.extend(new)
        return Reply(204)

    def page(request):
        start = int(request.query.get("start", 0))
        items = rows[start : start + _PAGE]
        # By the name that the client used, so that a link leads through the proxy too.
        link = f"<http://{request.headers['Host']}/changes?start={start + _PAGE}>; rel=next"
        return Reply(200, {"items": items}, {"Link": link} if len(items) == _PAGE else {})

    def answer(request):
        server.requests.clear()
        match request.method, request.path.split("/")[1:]:
            case "GET", ["changes"]:
                return page(request)
            case "POST", ["changes"]:
                return keep(request.json)
            case "POST", ["rows", id]:
                return keep([request.json]) if request.json["id"] == int(id) else Reply(400)
            case "DELETE", ["rows", id]:
                return keep([Change(int(id), None).row])
        return Reply(404)

    server = Server(answer, port=port)
    server.serve_forever()


CAMPAIGNS = {"from-http": Feed, "to-http": Rows}

if __name__ == "__main__":
    _serve(int(sys.argv[1]))
