from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from headrace import Rows
from headrace.http.response import Response
from headrace.http.tables import TableParser
from headrace.values import to_json

ROW = {"id": 2**70, "a b": Decimal("1.10")}
values = st.sampled_from([None, 0.1, Decimal("1.10"), "x", [1], {"id": {}}])
rows = st.dictionaries(st.sampled_from([*ROW, 'q"']), values) | values


def response(items, **more):
    body = to_json({"data": {"items": items}, "next": 1, **more})
    return Response("GET", "http://api.test", 200, {}, body)


def test_a_second_page_of_the_same_shape_comes_by_column():
    parser = TableParser(["data", "items"])
    parser.parse(response([ROW] * 50))
    answer = parser.parse(response([ROW], next=None))
    columns = {name: [value] for name, value in ROW.items()}
    assert answer == {"data": {"items": Rows(columns)}, "next": None}
    assert to_json(answer["data"]["items"][0]) == to_json(ROW)


@given(st.just(ROW) | rows, st.lists(rows, max_size=2), st.sampled_from([{}, {"last": True}]))
def test_what_an_earlier_page_looked_like_changes_nothing(earlier, items, more):
    parser = TableParser(["data", "items"])
    parser.parse(response([earlier] * 50))
    answer = parser.parse(later := response(items, **more))
    answer["data"]["items"] = list(answer["data"]["items"])
    assert answer == later.json()


numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,9})(\.[0-9]{1,9})?(e-?[0-9]{1,3})?", fullmatch=True)
others = st.sampled_from(["1.5", "1.10", "10.0", "1.00", "null", '"1.0,"', "[1.10]", " 1.10 "])


@given(st.lists(numbers | others, min_size=1, max_size=3))
def test_a_column_of_fractions_keeps_every_digit(texts):
    parser = TableParser(["data", "items"])
    parser.parse(response([{"n": 0.5}] * 50))
    later = response([{"n": Raw(text.encode())} for text in texts])
    items = parser.parse(later)["data"]["items"]
    assert isinstance(items, Rows)
    assert repr(list(items)) == repr(later.json()["data"]["items"])
