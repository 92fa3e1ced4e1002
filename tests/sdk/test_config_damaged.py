"""Whatever is typed for any setting of any connector is accepted, or explained."""

import contextlib
from importlib.metadata import entry_points

import pytest
from hypothesis import given, settings

from headrace import ConfigError, secrets
from headrace.config.durations import parse_duration
from tests.support.damage import briefly, chances, mutations, within_bounds

URL, ADDRESS = "http://127.0.0.1:1/a?b=c", "127.0.0.1:1"
VALID = {
    "camel": {"camelRoute": "file:a?b=c"},
    "cassandra": {"nodes": ADDRESS, "keyspace": "a"},
    "debezium": {"connector.class": "io.debezium.connector.mysql.MySqlConnector"},
    "etcd": {"url": "http://127.0.0.1:1"},
    "file": {"path": "a.csv"},
    "generator": {"format.type": "structured", "format.options.a": "int"},
    "http": {"url": URL},
    "kafka": {"servers": ADDRESS, "topics": "a"},
    "keycloak": {
        "authServerUrl": "http://127.0.0.1:1",
        "realm": "a",
        "resource": "a",
        "credential.secret": "a",
    },
    "log": {},
    "mail": {
        "mail.imap.host": "127.0.0.1",
        "mail.imap.user": "a",
        "mail.imap.password": "a",
        "mail.smtp.host": "127.0.0.1",
        "from": "a@example.com",
        "to": "b@example.com",
    },
    "mongo": {"database": "a", "uri": "mongodb://127.0.0.1:1"},
    "odata": {"url": "http://127.0.0.1:1", "path": "A"},
    "postgres": {"url": "postgres://127.0.0.1:1/a", "tables": "a"},
    "redis": {"mode": "stream", "redis.key": "a"},
    "rocketmq": {"nameserver.address": ADDRESS, "consumer.group": "a", "consumer.topic": "a"},
    "sqlite": {"path": "a.db"},
}
NUMBERS = ["0", "1", "-1", "1000", "9" * 19]
BY_KIND = {
    "bool": ["true", "false"],
    "int": NUMBERS,
    "float": [*NUMBERS, "1e308", "1e-320"],
    "duration": ["0", "1ns", "1.5s", "2562047h"],
}
TEXTS = [URL, ADDRESS, "a://b:c@[::1]:1/d", "a,b", "a=b", "a.b", '{"a":[1]}', "{{ .Key }}", "1"]
PIECES = [*"[]{}()\\/:@%,=*?~'\"<> \t\n\0²é", "9" * 30, "9" * 5000, "(" * 2000, "{9999999999}"]
CLASSES = [
    pytest.param(entry.name, side.config_class, id=f"{entry.name}-{role}")
    for entry in entry_points(group="headrace.connectors")
    for role in ("source", "destination")
    if (side := getattr(entry.load(), role))
]


@pytest.mark.parametrize(("plugin", "config_class"), CLASSES)
@settings(max_examples=briefly.max_examples // 12)
@given(chance=chances)
def test_damaged_settings(plugin, config_class, chance):
    declared = config_class.describe()
    known = lambda name: name in declared or name.rpartition(".")[0] + ".*" in declared  # noqa: E731
    valid = {name: text for name, text in VALID[plugin].items() if known(name)}
    config_class.parse(valid)
    for _ in range(6):
        typed = dict(valid)
        names = chance.sample(list(declared), chance.randint(1, 3))
        for name in names + list(valid)[: chance.randint(0, 1)]:
            one = declared.get(name)
            texts = one and (one.kind.choices or BY_KIND.get(one.kind.name))
            text = valid.get(name) or chance.choice(texts or [*TEXTS, *[one.default_text] * 4])
            if chance.random() < (0.1 if texts else 0.7):
                (text,) = mutations(text, chance, 1, PIECES)
            typed[name.replace("*", chance.choice(["a", "0", "a.b", "²"]))] = text
        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(ConfigError):
            patch.setattr(secrets, "_known", [])  # or other tests would find these texts masked
            config_class.parse(typed)


def test_a_duration_of_a_million_digits_is_too_long():
    with within_bounds(), pytest.raises(ValueError, match="too long"):
        parse_duration("9" * 10**6 + "h")
