"""Whole pipelines, with every process killed."""

import time

import pytest

from headrace.testing import samples
from tests.support.apis import ACTION, PAGINATIONS, TIME, Api
from tests.support.polling import Crashes

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("http")]


def ids(crashes):
    """In the order of their first arrival."""
    return list(dict.fromkeys(row["id"] for row in crashes.rows()))


@pytest.mark.parametrize("mode", PAGINATIONS)
def test_pagination_resumes_and_misses_nothing_when_the_list_shrinks(mode, workspace, server):
    server.answer = api = Api(samples.rows(range(95)))
    settings = {"url": server.url, "afterLastPage": "stop", "validateConnection": False}
    crashes = Crashes(workspace, server, "http", PAGINATIONS[mode] | settings)
    crashes.kill_after(5)
    first_page, server.requests = server.requests[0].target, []
    del api.rows[:3]
    workspace.run()
    assert server.requests[0].target != first_page
    assert ids(crashes) == list(range(95))


def test_a_time_cursor_misses_neither_ties_nor_late_arrivals(workspace, server):
    now = int(time.time())
    old = [{"id": number, "at": now - 1000} for number in range(5)]
    server.answer = api = Api(old + [{"id": number, "at": now - 100} for number in range(5, 40)])
    crashes = Crashes(workspace, server, "http", PAGINATIONS["page"] | TIME | {"url": server.url})
    crashes.kill_after(4)  # among the ties
    del api.rows[0]
    crashes.kill_after(25, until=lambda: 39 in ids(crashes))
    assert ids(crashes) == list(range(40))
    assert server.requests[-1].query["since"] == str(now - 160)
    api.rows[4:4] = [{"id": 40, "at": now - 150}, {"id": 41, "at": now - 100}]
    crashes.kill_when(lambda: len(ids(crashes)) == 42)


def test_an_action_gets_its_offset_back_and_is_not_called_while_it_waits(workspace, server):
    server.answer = api = Api(samples.rows(range(45)))
    settings = {"url": server.url, "validateConnection": False, "pollMs": 3_600_000}
    crashes = Crashes(workspace, server, "http", ACTION | settings)
    crashes.kill_after(2)
    server.requests.clear()
    crashes.kill_when(lambda: b":45:" in workspace.position())
    offsets = [request.json["offset"] for request in server.requests]
    assert offsets in ([10, 20, 30, 40], [20, 30, 40])

    api.rows += samples.rows(range(45, 48))
    server.requests.clear()
    crashes.kill_when(lambda: len(ids(crashes)) == 48)
    (call,) = server.requests
    assert (call.path, call.json) == ("/feed/next", {"offset": 45, "source": {"stream": "orders"}})
    assert ids(crashes) == list(range(48))
