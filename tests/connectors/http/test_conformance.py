import time
from typing import ClassVar

import pytest

from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import from_json, to_json
from tests.support.apis import ACTION, PAGINATIONS, TIME, Api
from tests.support.http import Reply
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("http")]


class Feed(SourceDriver):
    command = builtin("http")
    replay = Replay.REDELIVERS
    values = samples.JSON_VALUES
    own: ClassVar = PAGINATIONS["cursor"] | {"afterLastPage": "follow"}

    def __init__(self, server, folder):
        server.answer = self.api = Api(size=40)
        usual = {"url": server.url, "pollMs": 10, "stateDir": folder, "onRecordFail": "DLQ"}
        self.settings = as_text(usual | self.own)

    def put(self, rows):
        self.api.rows += rows
        return rows


class Action(Feed):
    has_bad_input = True
    own = ACTION

    def put_bad(self):
        self.api.rows.append(bad := {"value": "no key"})
        return to_json(bad)


class TimeCursor(Feed):
    own = PAGINATIONS["page"] | TIME

    def put(self, rows):
        return super().put([row | {"at": int(time.time())} for row in rows])


class Resources(DestinationDriver):
    command = builtin("http")
    upserts = has_bad_input = True

    def __init__(self, server, folder):
        server.answer, self.stored = self.answer, {}
        url = f"{server.url}/rows/{{{{ .Key.id }}}}"
        self.settings = {"url": url, "method": "PATCH", "deleteMethod": "DELETE"}

    def answer(self, request):
        if request.method == "DELETE":
            return Reply(200 if self.stored.pop(request.path, None) else 404)
        if b"spoilt" in request.body:
            return Reply(422, b"spoilt")
        if request.method == "PATCH":
            self.stored[request.path] = self.stored.get(request.path, {}) | request.json
        return Reply()

    def rows(self):
        return list(self.stored.values())

    def spoil(self, record):
        record.after["value"] = "spoilt"
        return "spoilt"


class Batches(Resources):
    upserts = False

    def __init__(self, server, folder):
        server.answer, self.stored = self.answer, []
        self.settings = {"url": server.url, "batch.format": "lines", "concurrency": "1"}

    def answer(self, request):
        if b"spoilt" in request.body:
            return Reply(400, b"spoilt")
        self.stored += list(map(from_json, request.body.split(b"\n")[:-1]))
        return Reply()

    def rows(self):
        return self.stored


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Feed, Action, TimeCursor, Resources, Batches)
        for check in checks_for(driver)
        if driver in (Feed, Batches) or check.packed
    ],
)
def test_conformance(driver, check, server, tmp_path):
    check.run(driver(server, tmp_path))
