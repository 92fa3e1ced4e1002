"""Against the real server."""

from decimal import Decimal

import pytest

from headrace import Operation
from headrace.client import PluginError
from headrace.testing import samples
from tests.support.http import Reply
from tests.support.polling import Crashes

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("odata")]

ORDER = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.mark.parametrize("version", ["4.0", "4.01"])
def test_a_load_and_then_changes(version, shop, reading):
    key = {"order": ORDER, "sku": "it's (a,b)=é"}
    line = key | {"price": Decimal("1.10"), "at": "2027-01-02T03:04:05Z"}
    shop.send("POST", shop.lines, line | {"photo": "-_8=", "weight": "INF"})
    source = reading({"url": shop.url, "path": shop.lines, "headers.OData-MaxVersion": version})
    (loaded,) = source.read(1)
    assert (loaded.operation, loaded.key, loaded.collection) == (
        Operation.SNAPSHOT,
        key,
        shop.lines,
    )
    assert loaded.after == line | {"photo": b"\xfb\xff", "weight": float("inf")}

    entity = f"{shop.lines}(order={ORDER},sku='it''s (a,b)=é')"
    shop.send("PATCH", entity, {"price": None})
    (updated,) = source.read(1)
    assert (updated.operation, updated.key, updated.after["price"]) == (Operation.UPDATE, key, None)
    shop.send("DELETE", entity)
    (deleted,) = source.read(1)
    assert (deleted.operation, deleted.key, deleted.after) == (Operation.DELETE, key, None)


def test_without_a_snapshot_the_first_start_leaves_its_mark(shop, reading):
    shop.add(samples.rows(range(3)))
    own = {"url": shop.url, "path": shop.rows, "snapshot": False, "pageSize": 1}
    reading(own).kill()
    shop.add(samples.rows(range(3, 4)))
    assert reading(own).read(1)[0].key == {"id": 3}


def test_a_wrong_path_or_key_is_explained(shop, reading):
    with pytest.raises(PluginError, match='no entity set "Rose"'):
        reading({"url": shop.url, "path": "Rose"})
    with pytest.raises(PluginError, match="must be id"):
        reading({"url": shop.url, "path": shop.rows, "keyFields": "value"})


def test_a_copy_converges_through_sigkill(shop, server, workspace):
    def relay(request):
        headers = {"prefer": request.headers["Prefer"]}
        response = shop.client.request("GET", shop.url + request.target, headers=headers)
        return Reply(response.status, response.body.replace(shop.url.encode(), server.url.encode()))

    def copy():
        rows = {}
        for record in crashes.records():
            rows[record["key"]["id"]] = record["payload"]["after"]
        return {number: row["value"] for number, row in rows.items() if row}

    server.answer = relay
    shop.add(samples.rows(range(50)))
    settings = {"url": server.url, "path": shop.rows, "pageSize": 10}
    crashes = Crashes(workspace, server, "odata", settings)
    crashes.kill_after(3)  # within the load
    shop.send("DELETE", f"{shop.rows}(1)")
    shop.send("PATCH", f"{shop.rows}(2)", {"value": "changed"})
    server.requests.clear()
    crashes.kill_after(6)
    assert "$skiptoken" in server.requests[1].query
    shop.send("DELETE", f"{shop.rows}(49)")
    wanted = {number: f"value {number}" for number in range(49) if number != 1} | {2: "changed"}
    crashes.kill_when(lambda: copy() == wanted)
