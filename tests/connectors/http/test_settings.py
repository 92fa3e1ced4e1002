import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError
from headrace_http.destination.config import HttpDestinationConfig
from headrace_http.source.config import HttpSourceConfig
from headrace_http.source.paths import MISSING, JsonPath
from tests.support.apis import ACTION, LIST, PAGINATIONS, TIME
from tests.support.plugins import as_text

URL = {"url": "https://api.test/rows"}


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"url": "api.test"}, "url"),
        ({"script.parseResponse": "parse.js"}, "script.parseResponse"),
        ({"script.getRequestData": "json:loads"}, "script.getRequestData"),
        ({"records.path": "data[*]"}, "records.path"),
        ({"keyFields": "id"}, "keyFields"),
        ({"pagination.type": "link"}, "pagination.type"),
        ({"source.stream": "s"}, "source.stream"),
        ({"offset.type": "long"}, "offset.type"),
        ({"pollMs": 1, "pollingPeriod": "1s"}, "pollMs"),
        ({"body": "{}"}, "body"),
        (ACTION | LIST, "records.path"),
        (ACTION | {"resumeReset": "NEWEST"}, "resumeReset"),
        (LIST | {"keyFields": "a.id, b.id"}, "keyFields"),
        (LIST | {"pagination.type": "cursor"}, "pagination.path"),
        (PAGINATIONS["link"] | {"pagination.step": 5}, "pagination.step"),
        (LIST | TIME | {"time.overlap": "0s"}, "time.overlap"),
        (LIST | TIME | {"afterLastPage": "follow"}, "afterLastPage"),
    ],
)
def test_wrong_source_settings_are_named(settings, name):
    with pytest.raises(ConfigError) as caught:
        HttpSourceConfig.parse(as_text(URL | settings))
    assert list(caught.value.problems) == [name]


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"url": "https://{{ .Key.host }}/rows"}, "url"),
        ({"url": "https://api.test{{ .Key.path }}"}, "url"),
        ({"batch.size": "5"}, "batch.size"),
        ({"acceptStatus": "503"}, "acceptStatus"),
    ],
)
def test_wrong_destination_settings_are_named(settings, name):
    with pytest.raises(ConfigError) as caught:
        HttpDestinationConfig.parse(URL | settings)
    assert list(caught.value.problems) == [name]


def test_pauses():
    given = [{}, ACTION, {"pollingPeriod": "2s"}, {"manager.parameter.pollMs": "500"}]
    assert [HttpSourceConfig.parse(URL | own).poll_seconds for own in given] == [300, 1, 2, 0.5]


@pytest.mark.parametrize(
    ("path", "found"),
    [("a[0].b", 1), ("$.a[-1]", "xy"), ("['c.d']", 2), ("$id", 3), ("a[1][0]", MISSING)],
)
def test_paths(path, found):
    value = {"a": [{"b": 1}, "xy"], "c.d": 2, "$id": 3}
    assert JsonPath(path).find_each([value, None]) == [found, MISSING]


@given(st.lists(st.text(), max_size=3))
def test_any_name_can_be_spelled_in_a_path(names):
    value = "found"
    for name in reversed(names):
        value = {name: value}
    assert JsonPath("$" + "".join(f"[{json.dumps(name)}]" for name in names)).find(value) == "found"
