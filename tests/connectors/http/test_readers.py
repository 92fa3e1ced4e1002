"""The readers by themselves, so that a test can change the list between any two requests."""

import time
from decimal import Decimal
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import EndOfSource, Fatal
from headrace.cdc import HistoryGone, Progress, Quiet
from headrace.http.tokens import logged_in
from headrace.record import ERROR
from headrace.testing import samples
from headrace_http.source import window
from headrace_http.source.action import ActionReader
from headrace_http.source.config import HttpSourceConfig
from headrace_http.source.listing import ListReader
from tests.support.apis import ACTION, LIST, PAGINATIONS, TIME, Api
from tests.support.http import Reply, Server, in_turn
from tests.support.plugins import as_text

FOLLOW = {"afterLastPage": "follow"}


class Polls:
    def __init__(self, server, folder, own, token=None):
        config = HttpSourceConfig.parse(as_text({"url": server.url} | own))
        self.reader = (ActionReader if config.action else ListReader)(config, folder)
        self.reader.client = logged_in(server.url, config)
        self.token = token or self.reader.begin()
        self._events = self.reader.events(self.token)

    def records(self):
        """Those up to the next pause."""
        records = []
        while not isinstance(event := next(self._events), Quiet):
            records += [] if isinstance(event, Progress) else event
        self.token = event.token
        return records

    def ids(self):
        return [record.after["id"] for record in self.records()]


@pytest.fixture
def polls(server, tmp_path):
    return lambda own, token=None: Polls(server, tmp_path, own, token)


def listed(*items, **meta):
    return {"data": {"items": list(items)}, "meta": meta}


@pytest.mark.parametrize("mode", PAGINATIONS)
def test_a_list_is_read_again_or_followed(mode, server, polls):
    server.answer = api = Api(samples.rows(range(25)))
    again, following = polls(PAGINATIONS[mode]), polls(PAGINATIONS[mode] | FOLLOW)
    assert again.ids() == again.ids() == following.ids() == list(range(25))
    assert following.ids() == []
    api.rows += samples.rows(range(25, 27))
    assert following.ids() == [25, 26]
    api.rows += samples.rows(range(27, 50))
    assert polls(PAGINATIONS[mode] | FOLLOW, following.token).ids() == list(range(27, 50))


@pytest.mark.parametrize("path", ["meta.next", "data.items[-1].id"])
def test_long_pages(path, server, polls):
    server.answer = Api(rows := samples.rows(range(170)), size=60)
    records = polls(PAGINATIONS["cursor"] | {"pagination.path": path}).records()
    assert [(r.key, r.after) for r in records] == [({"id": row["id"]}, row) for row in rows]


def test_a_last_page_that_has_changed_comes_whole(server, polls):
    server.answer = in_turn(listed({"id": 1}, {"id": 2}), listed({"id": 2}, {"id": 3}))
    following = polls(LIST | FOLLOW)
    assert (following.ids(), following.ids(), following.ids()) == ([1, 2], [2, 3], [])


def test_numbered_pages_miss_nothing_however_the_list_slides(tmp_path):
    slides = st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 14), st.integers(0, 4)), max_size=14
    )

    @settings(max_examples=30)
    @given(slides)
    def check(slides):
        api, added = Api(samples.rows(range(30)), size=3), iter(range(30, 1000))

        def answer(request):
            if slides:
                start, removed, appended = slides.pop()
                del api.rows[start : start + removed * (removed % 3 == 1)]
                api.rows += [{"id": next(added)} for _ in range(appended)]
            return api(request)

        server.answer = answer
        following = Polls(server, tmp_path, PAGINATIONS["page"] | FOLLOW)
        found = following.ids()
        slides.clear()
        assert {row["id"] for row in api.rows} <= {*found, *following.ids()}

    with Server() as server:
        check()


def test_an_item_that_slides_forward_and_back_between_two_requests_is_found(server, polls):
    api = Api(samples.rows(range(9)), size=3)

    def answer(request):
        reply = api(request)
        if len(server.requests) == 1:
            del api.rows[0]
        elif len(server.requests) == 2:
            api.rows.insert(0, {"id": 99})
        return reply

    server.answer = answer
    assert set(polls(PAGINATIONS["page"]).ids()) >= set(range(9))


def test_a_cursor_may_be_left_out_once_one_has_been_seen(server, polls):
    only = listed({"id": 1}, served_by="a")
    server.answer = in_turn(only)
    with pytest.raises(Fatal, match=r"at meta\.next, but one has meta\.served_by"):
        polls(PAGINATIONS["cursor"]).ids()
    assert polls(PAGINATIONS["cursor"] | {"pagination.verify": False}).ids() == [1]
    server.answer = in_turn(listed({"id": 1}, total=1), listed({"id": 0}, next="a"), only)
    assert [polls(PAGINATIONS["cursor"]).ids() for _ in range(3)] == [[1], [0, 1], [1]]
    with pytest.raises(Fatal, match=r"at meta\.other"):
        polls(PAGINATIONS["cursor"] | {"pagination.path": "meta.other"}).ids()


@pytest.mark.parametrize(
    ("own", "why"),
    [
        ({"records.path": "data.rows"}, "records.path"),
        (PAGINATIONS["cursor"] | {"pagination.param": "wrong"}, "pagination.param"),
        (PAGINATIONS["cursor"] | {"pagination.path": "meta"}, "pagination.path"),
        (PAGINATIONS["cursor"] | {"pagination.path": "meta.nxet"}, "pagination.path"),
        (PAGINATIONS["cursor"] | {"pagination.path": "data.items[-1].di"}, "pagination.path"),
        (PAGINATIONS["link"] | {"pagination.path": "mtea.link"}, "pagination.path"),
        (PAGINATIONS["cursor"] | {"pagination.morePath": "meta.more"}, "pagination.morePath"),
        (PAGINATIONS["page"] | {"pagination.param": "wrong"}, "pagination.param"),
        (PAGINATIONS["offset"] | {"pagination.step": 12}, "pagination.step"),
    ],
)
def test_settings_that_do_not_fit_the_api_stop_the_source(own, why, server, polls):
    server.answer = Api(samples.rows(range(25)))
    with pytest.raises(Fatal, match=why):
        polls(own).records()


def test_items_that_never_come_back_the_same_need_recheck_off(server, polls):
    api = Api(samples.rows(range(25)))

    def answer(request):
        api.rows = [row | {"served": len(server.requests)} for row in api.rows]
        return api(request)

    server.answer = answer
    with pytest.raises(Fatal, match=r"pagination\.recheck"):
        polls(PAGINATIONS["page"]).records()
    assert polls(PAGINATIONS["page"] | {"pagination.recheck": False}).ids() == list(range(25))


def test_an_empty_page_with_a_cursor_is_not_the_end_unless_the_answer_says_so(server, polls):
    server.answer = in_turn(listed(next="a", more=True), listed({"id": 1}, next="b", more=False))
    own = PAGINATIONS["cursor"] | {"pagination.morePath": "meta.more", "afterLastPage": "stop"}
    events = polls(own)._events
    empty, last = next(events), next(events)
    assert (type(empty), len(last)) == (Progress, 1)
    for ended in (events, polls(own, last.positions[-1])._events):
        with pytest.raises(EndOfSource):
            next(ended)
    assert len(server.requests) == 2


def test_an_empty_numbered_page_is_not_the_end_if_the_answer_says_so(server, polls):
    pages = {"1": listed({"id": 1}, more=True), "3": listed({"id": 3}, more=False)}
    server.answer = lambda request: pages.get(request.query["page"], listed(more=True))
    assert polls(PAGINATIONS["page"] | {"pagination.morePath": "meta.more"}).ids() == [1, 3]


def test_an_expired_cursor_is_a_gap_only_for_a_feed(server, polls):
    replies = listed({"id": 1}, next="a"), Reply(410), listed({"id": 1}, {"id": 2})
    server.answer = in_turn(*replies)
    assert polls(PAGINATIONS["cursor"]).ids() == [1, 1, 2]
    server.answer = in_turn(*replies)
    with pytest.raises(HistoryGone):
        polls(PAGINATIONS["cursor"] | FOLLOW).records()


def test_a_secret_parameter_in_a_link_stays_out_of_positions(server, polls):
    server.answer = Api(samples.rows(range(25)))
    records = polls(PAGINATIONS["link"] | {"params.api_key": "in-the-link"}).records()
    assert not any(b"in-the-link" in record.position for record in records)
    assert [request.target.count("api_key=in-the-link") for request in server.requests] == [1] * 3


def test_a_token_in_a_link_stays_out_of_positions(server, polls):
    link = "?access_token=own-t0ken&sig=signed"
    server.answer = in_turn(listed({"id": 1}, link=link), listed({"id": 2}))
    own = PAGINATIONS["link in the body"] | {"bearerToken": "own-t0ken"}
    position = polls(own).records()[0].position
    assert b"t0ken" not in position and b"signed" not in position
    assert (polls(own, position).ids(), server.requests[-1].target) == ([2], f"/{link}")


def test_items_become_records(server, polls):
    server.answer = in_turn([{"a": {"id": 1}, "n": Decimal("1.10")}, {"a": None}, 7])
    keyed = polls({"records.path": "$", "keyFields": "a.id", "collection": "c"}).records()
    assert (keyed[0].key, str(keyed[0].after["n"]), keyed[0].collection) == ({"id": 1}, "1.10", "c")
    assert [record.after for record in keyed if ERROR in record.metadata] == [b'{"a":null}', b"7"]
    assert polls({"records.path": "$"}).records()[2].after == b"7"


def test_a_time_cursor_delivers_each_state_once(server, polls):
    at = int(time.time()) - 500
    server.answer = api = Api({"id": number, "at": at} for number in range(25))
    cursor = polls(PAGINATIONS["cursor"] | TIME)
    assert (cursor.ids(), cursor.ids()) == (list(range(25)), [])
    api.rows += [{"id": 25, "at": at}, {"id": 26, "at": at - 59}]
    assert cursor.ids() == [25, 26]
    for state in ({"id": 3, "at": at, "on": True}, {"id": 3, "at": at}):
        api.rows[3] = state
        assert [record.after for record in cursor.records()] == [state]


def test_what_was_seen_counts_only_once_it_is_durable(server, polls):
    server.answer = api = Api([{"id": 1, "at": 1000}])
    cursor = polls(LIST | TIME)
    start, _, first = cursor.token, cursor.ids(), cursor.token
    api.rows.append({"id": 2, "at": 1000})
    assert cursor.ids() == [2]
    cursor.reader.confirm(first)
    assert polls(LIST | TIME, first).ids() == [2]
    cursor.reader.confirm(cursor.token)
    assert polls(LIST | TIME, cursor.token).ids() == []
    assert polls(LIST | TIME, start).ids() == polls(LIST | TIME).ids() == [1, 2]


def test_a_full_window_repeats_items_and_loses_none(server, polls, monkeypatch):
    monkeypatch.setattr(window, "_FIRST_PRUNING", 5)
    monkeypatch.setattr(window, "_MOST_SEEN", 5)
    server.answer = api = Api({"id": number, "at": 1000} for number in range(40))
    cursor = polls(PAGINATIONS["cursor"] | TIME)
    assert cursor.ids() == list(range(40))
    api.rows.append({"id": 40, "at": 1000})
    assert {0, 40} <= set(cursor.ids())


@pytest.mark.parametrize(
    ("spelling", "at", "since"),
    [
        ("iso", "2001-09-09T03:46:40.123456789+02:00", "2001-09-09T01:45:40Z"),
        ("iso", "2001-09-09 01:46:40", "2001-09-09T01:45:40Z"),
        ("millis", "1000000000999", "999999940000"),
        ("seconds", 4_000_000_000, "1499999940"),  # ahead of the server's clock
    ],
)
def test_times(spelling, at, since, server, polls):
    items = listed({"id": 1, "at": at}, {"id": 2, "at": "soon"})
    server.answer = in_turn(Reply(200, items, {"Date": formatdate(1_500_000_000, usegmt=True)}))
    cursor = polls(LIST | TIME | {"time.format": spelling, "params.since": "start"})
    assert [ERROR in record.metadata for record in cursor.records()] == [False, True]
    assert cursor.records() == []
    assert [request.query["since"] for request in server.requests] == ["start", since]


def test_newest_starts_a_time_cursor_now(server, polls):
    server.answer = Api([{"id": 1, "at": 1000}, {"id": 2, "at": int(time.time())}])
    assert polls(LIST | TIME | {"resumeReset": "NEWEST"}).ids() == [2]


def test_an_action_keeps_its_offset_and_the_type_of_it(server, polls):
    server.answer = in_turn(
        {"offset": {"shard": "7"}, "content": {"id": 1}},
        {"content": [{"id": 2}]},
        {"offset": "08"},
        Reply(204),
    )
    action = polls(ACTION)
    assert (action.ids(), action.token) == ([1, 2], b'"08"')
    offsets = [request.json["offset"] for request in server.requests]
    assert offsets == [None, {"shard": "7"}, {"shard": "7"}, "08"]
    polls(ACTION | {"method": "GET"}, action.token).records()
    assert server.requests[-1].query == {"offset": "08", "source.stream": "orders"}


@pytest.mark.parametrize(
    ("kind", "wanted"), [("long", [0, 3]), ("comparable", [0]), ("unordered", [0, 1, 2, 3])]
)
def test_ordered_offsets_drop_repeats(kind, wanted, server, polls):
    offsets = enumerate(("9", "9", "8", "10"))
    server.answer = in_turn(
        *({"offset": o, "content": {"id": n}, "wait": True} for n, o in offsets)
    )
    action = polls(ACTION | {"offset.type": kind})
    assert [number for _ in range(4) for number in action.ids()] == wanted


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"rows": []}, Fatal),
        ({"wait": "no"}, Fatal),
        ({"offset": "x"}, Fatal),
        (Reply(410), HistoryGone),
    ],
)
def test_an_action_that_answers_wrongly(reply, error, server, polls):
    server.answer = in_turn(reply)
    with pytest.raises(error):
        polls(ACTION | {"offset.type": "long"}, b"1").records()
