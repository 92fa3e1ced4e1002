"""What the real server never does: paged and partial changes, and links that expire."""

import pytest

from headrace import Operation
from headrace.client import PluginError
from headrace.record import ERROR
from tests.support.host import destination, pipeline, query, source
from tests.support.http import Reply, Server

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("odata")]


def page(*entries, following=None, delta=None):
    links = {"@odata.nextLink": following, "@deltaLink": delta}
    return {"value": list(entries)} | {name: link for name, link in links.items() if link}


def serve(server, pages, **settings):
    """`pages` is by path. A list gives its items in turn, and any other path is a quiet delta."""

    def answer(request):
        if request.path == "/$metadata":
            return Reply(404)
        found = pages.get(request.path, page(delta=request.path))
        if isinstance(found, list):
            return found.pop(0) if len(found) > 1 else found[0]
        return found

    server.answer = answer
    return {"url": server.url, "path": "Rows", "keyFields": "id", **settings}


def ids(records):
    return [record.key["id"] for record in records]


def test_omitted_fields_are_kept_null_clears_and_order_holds(server, workspace):
    pages = {
        "/Rows": page({"id": 1, "a": "x", "b": "y"}, {"id": 2, "a": "x", "b": "y"}, delta="d1"),
        "/d1": page({"id": 1, "a": "first"}, {"@id": "Rows(2)", "b": None}, following="d1b"),
        "/d1b": page({"id": 1, "a": "second"}, delta="d2"),
    }
    target = destination("builtin:sqlite", path="copy.db")
    workspace.write(pipeline(source("builtin:odata", **serve(server, pages)), target))
    workspace.run("--until-idle=1")
    rows = query(workspace.folder / "copy.db", "SELECT id, a, b FROM Rows")
    assert rows == [(1, "second", "y"), (2, "x", None)]


def test_a_new_delta_link_counts_only_after_the_last_record(server, reading):
    pages = {
        "/Rows": page(delta="d1"),
        "/d1": page({"id": 1}, {"id": 2}, following="d1b"),
        "/d1b": page({"id": 3}, {"id": 4}, delta="d2"),
        "/d2": page({"id": 5}, delta="d3"),
    }
    own = serve(server, pages)
    records = reading(own).read(5)
    assert [ids(reading(own, record.position).read(1)) for record in records[:4]] == [
        [1],
        [3],
        [3],
        [5],
    ]
    pages["/d1b"] = [Reply(410), pages["/d1b"]]
    assert ids(reading(own, records[1].position).read(5)) == [1, 2, 3, 4, 5]


def test_an_expired_link_stops_the_pipeline_or_loads_again(server, reading):
    pages = {
        "/Rows": [page({"id": 1}, delta="d1"), Reply(500), page({"id": 2}, delta="d2")],
        "/d1": Reply(410, {"error": {"code": "expired"}}, {"Location": "/recovery"}),
        "/recovery": Reply(500),
    }
    stopping = reading(serve(server, pages))
    (record,) = stopping.read(1)
    with pytest.raises(PluginError, match=r"expired.*onResumeFail"):
        stopping.read(1)
    skipping = reading(serve(server, pages, onResumeFail="SKIP", requestRetries=0), record.position)
    (again,) = skipping.read(1)
    assert (again.operation, again.key) == (Operation.SNAPSHOT, {"id": 2})


def test_a_load_that_begins_again_keeps_the_first_ones_delta_link(server, reading):
    """Or the delete of an entity that only the first load had would never come."""
    pages = {
        "/Rows": [page({"id": 1}, {"id": 2}, following="old"), page({"id": 2}, following="new")],
        "/old": page({"id": 3}, delta="since-old"),
        "/new": page({"id": 3}, delta="since-new"),
        "/since-old": page({"id": 1, "@removed": {}}, delta="since-new"),
    }
    reading(serve(server, pages)).kill()
    records = reading(serve(server, pages)).read(3)
    assert (ids(records), records[2].operation) == ([2, 3, 1], Operation.DELETE)


def test_passing_over_a_load_goes_on_where_an_outage_met_it(server, reading):
    pages = {
        "/Rows": page({"id": 1}, following="a"),
        "/a": page({"id": 2}, following="b"),
        "/b": [Reply(429), page({"id": 3}, delta="d")],
        "/d": page({"id": 4}, delta="e"),
    }
    own = serve(server, pages, snapshot=False, requestRetries=0, commitMs=3_600_000)
    assert ids(reading(own | {"params.sap-client": 7, "params.$top": 9}).read(1)) == [4]
    assert [request.path for request in server.requests[1:5]] == ["/Rows", "/a", "/b", "/b"]
    assert server.requests[0].target == "/$metadata?sap-client=7"


def test_a_page_of_the_load_is_never_taken_for_a_delta_link(server, reading):
    own = serve(server, {"/Rows": page({"id": 1}, following="a"), "/a": Reply(204)})
    with pytest.raises(PluginError, match="status 204"):
        reading(own).read(2)


def test_a_service_that_tracks_nothing_can_be_loaded_once(server, reading, workspace):
    own = serve(server, {"/Rows": page({"id": 1})})
    with pytest.raises(PluginError, match="trackChanges"):
        reading(own).read(2)
    once = source("builtin:odata", **own, trackChanges=False)
    workspace.write(pipeline(once, destination("builtin:file", path="out")))
    workspace.run()
    assert len((workspace.folder / "out").read_text().splitlines()) == 1


def test_links_get_credentials_only_at_home(server, reading):
    with Server(lambda request: page({"id": 2}, {"no": "key"}, delta=f"{server.url}/d")) as other:
        pages = {"/Rows": page({"id": 1}, following=other.url)}
        own = serve(server, pages, bearerToken="t0ken", onRecordFail="DLQ")
        assert [ERROR in record.metadata for record in reading(own).read(3)] == [False, False, True]
    assert "Authorization" not in other.requests[0].headers
    assert server.requests[1].headers["Authorization"] == "Bearer t0ken"


def test_stored_positions(server, reading):
    pages = {
        "/Rows": page({"id": 1}, delta="d"),
        "/p": page({"id": 2}),
        "/d": page({"id": 3}, delta="e"),
    }
    own = serve(server, pages)
    head = reading(own).read(1)[0].position.partition(b"{")[0]
    token = f'{{"loading":true,"page":"{server.url}/p","delta":"{server.url}/d"}}:1'
    assert ids(reading(own, head + token.encode()).read(2)) == [2, 3]
    with pytest.raises(PluginError, match="belongs to another"):
        reading(own | {"path": "Rows?$filter=id gt 1"}, head + token.encode())


def test_credentials_in_links_stay_out_of_positions(server, reading):
    pages = {
        "/Rows": page(
            {"id": 1}, delta="d?$deltatoken=7&access_token=the-first&sig=by+the%2Fserver"
        ),
        "/d": page({"id": 2}, delta="e"),
    }
    (position,) = [
        r.position for r in reading(serve(server, pages, bearerToken="the-first")).read(2)[:1]
    ]
    assert b"$deltatoken=7" in position
    assert b"the-first" not in position and b"server" not in position
    assert ids(reading(serve(server, pages, bearerToken="the-second"), position).read(1)) == [2]
    asked = [request.target for request in server.requests if request.path == "/d"]
    assert asked[-1] == "/d?$deltatoken=7&access_token=the-second&sig=by+the%2Fserver"


def test_a_part_of_a_complex_property_is_made_whole(server, reading):
    metadata = b"""<Edmx xmlns="urn:edm"><Schema Namespace="S">
    <ComplexType Name="Place"><Property Name="city" Type="Edm.String"/>
    <Property Name="within" Type="S.Place"/></ComplexType>
    <EntityType Name="Row"><Key><PropertyRef Name="id"/></Key>
    <Property Name="id" Type="Edm.String"/><Property Name="at" Type="S.Place"/></EntityType>
    <EntityContainer><EntitySet Name="Rows" EntityType="S.Row"/></EntityContainer>
    </Schema></Edmx>"""
    whole = {"city": "Bern", "within": {"city": "CH", "within": None}}
    changes = [
        {"id": "whole", "at": whole},
        {"id": "a'/b", "at": {"city": "Bern", "within": {"city": "CH"}}},
        {"id": "gone", "at": {"city": "Bern"}},
    ]
    replies = {
        "/$metadata": Reply(200, metadata),
        "/Rows?$filter=true&$select=id,at": page(delta="d"),
        "/d": page(*changes, delta="e"),
        "/Rows(id='a''%2Fb')?$select=id,at": {"id": "a'/b", "at": whole},
        "/Rows(id='gone')?$select=id,at": Reply(404),
    }
    server.answer = lambda request: replies.get(request.target, Reply(204))
    records = reading({"url": server.url, "path": "Rows?$filter=true&$select=id,at"}).read(3)
    assert [record.after.get("at") for record in records] == [whole, whole, None]
