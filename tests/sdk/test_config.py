from datetime import timedelta
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Config, ConfigError, DestinationConfig, Secret, Template, setting
from headrace.config.durations import format_duration, parse_duration


class Table(Config):
    key: str = setting("The key.")
    ttl: timedelta = setting("The time to live.", default=timedelta(hours=1))


class Example(DestinationConfig):
    servers: list[str] = setting("Servers.")
    max_rows: int = setting("A limit.", default=10, minimum=1, maximum=99)
    mode: Literal["fast", "safe"] = setting("A mode.", default="safe")
    tls: bool = setting("TLS.", name="tls.enabled", default=False)
    password: Secret | None = setting("A password.", default=None)
    ports: list[int] = setting("Ports.", default=[1])
    topic: Template | None = setting("A topic.", default=None)
    properties: dict[str, str] = setting("Anything.", name="client")
    tables: dict[str, Table] = setting("Tables.")

    def check(self):
        yield from super().check()
        if self.tls and not self.password:
            yield "password", "is needed with TLS"


def problems(**settings):
    with pytest.raises(ConfigError) as raised:
        Example.parse({name.replace("_", "."): text for name, text in settings.items()})
    return raised.value.problems


def test_text_becomes_typed_values():
    config = Example.parse(
        {
            " servers ": " a, b ,",
            "maxRows": "010",
            "mode": "FAST",
            "tls.enabled": "yes",
            "password": "hunter2",
            "ports": "",
            "client.a.b": "1.10",
            "tables.orders.key": "id",
        }
    )
    assert (config.servers, config.max_rows, config.mode) == (["a", "b"], 10, "fast")
    assert (config.tls, config.ports, config.properties) == (True, [1], {"a.b": "1.10"})
    assert vars(config.tables["orders"]) == {"key": "id", "ttl": timedelta(hours=1)}
    assert config.password == "hunter2"
    assert "hunter2" not in repr(config)


def test_every_problem_is_reported_at_once():
    found = problems(
        maxRows="100",
        mode="slow",
        ports="1,x",
        topic="{{ range . }}",
        tables_a_ttl="5",
        sevrers="a",
    )
    assert "range" in found.pop("topic")
    assert found == {
        "servers": "is required",
        "maxRows": '"100" is more than 99',
        "mode": '"slow" is not one of fast, safe',
        "ports": '"1,x" has an item that is not a whole number',
        "tables.a.key": "is required",
        "tables.a.ttl": '"5" is not a duration, such as 500ms, 30s or 1h30m',
        "sevrers": 'is not known; did you mean "servers"?',
    }


def test_suggestions_fill_in_wildcards():
    found = problems(servers="a", tables_orders_key="id", tables_orders_tll="1s")
    assert found == {"tables.orders.tll": 'is not known; did you mean "tables.orders.ttl"?'}


def test_settings_are_checked_against_each_other():
    assert problems(servers="a", tls_enabled="t") == {"password": "is needed with TLS"}
    assert "sdk.record.format.options" in problems(servers="a", sdk_record_format="template")
    bad = problems(servers="a", sdk_record_format="template", sdk_record_format_options="{{ x }}")
    assert "not a supported template" in bad["sdk.record.format.options"]


def test_description_names_wildcards_and_defaults():
    described = Example.describe()
    assert {"client.*", "tables.*.key", "sdk.rate.burst"} < set(described)
    assert described["tables.*.ttl"].default_text == "1h"
    assert [name for name, one in described.items() if one.required] == ["servers", "tables.*.key"]


@given(st.dictionaries(st.sampled_from([*Example.describe(), "tables.x", "client."]), st.text()))
def test_any_text_is_accepted_or_explained(settings):
    try:
        assert Example.parse({"servers": "a", **settings}).servers
    except ConfigError as error:
        assert error.problems


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("1h30m", 5400), ("1.5s", 1.5), (".5ms", 0.0005), ("-2m", -120), ("3µs", 3e-6)],
)
def test_go_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "5", "1d", "s", "1 s", "1e3s", "9" * 30 + "h"])
def test_what_go_refuses_as_a_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.timedeltas(timedelta(days=-9999), timedelta(days=9999)))
def test_duration_round_trip(duration):
    assert parse_duration(format_duration(duration)) == duration
