"""What is decided without a broker."""

import sys

import pytest

from headrace.client import Plugin, PluginError
from tests.support.plugins import builtin

BASE = {
    "source": {"servers": "127.0.0.1:1", "topics": "t"},
    "destination": {"servers": "127.0.0.1:1"},
}


def problems(role, settings):
    with Plugin(builtin("kafka"), role) as plugin, pytest.raises(PluginError) as raised:
        plugin.configure(BASE[role] | settings)
    return dict(
        line.removeprefix('setting "').split('": ', 1) for line in str(raised.value).splitlines()
    )


@pytest.mark.parametrize(
    ("role", "settings"),
    [
        (
            "source",
            {
                "consumer.enable.auto.commit": "true",
                "consumer.auto.offset.reset": "none",
                "topics": "a b",
            },
        ),
        (
            "source",
            {
                "consumer.key.deserializer": "x",
                "consumer.fetch.min.bytes": "many",
                "consumer.stats_cb": "f",
            },
        ),
        ("source", {"saslUsername": "unused", "caCert": "ca.pem", "tls.enabled": "false"}),
        (
            "destination",
            {"acks": "none", "producer.acks": "0", "producer.enable.idempotence": "false"},
        ),
        ("source", {"topicPattern": r"orders-\d+"}),
        ("source", {"topicPattern": "(?:a|b)"}),
        ("source", {"consumer.session.timeout.ms": "45s"}),
        ("destination", {"producer.message.timeout.ms": "00"}),
        ("destination", {"producer.delivery.report.only.error": "false"}),
        ("source", {"consumer.linger.ms": "1", "consumer.topic.auto.offset.reset": "latest"}),
        ("destination", {"producer.enable.auto.commit": "true", "producer.topic.acks": "0"}),
        ("destination", {"producer.transactional.id": "t", "topic": "a/b", "value.schema": "{}"}),
    ],
)
def test_settings_that_would_break_delivery_or_go_unused_are_refused(role, settings):
    assert set(problems(role, settings)) == set(settings)


def test_librdkafkas_own_token_settings_are_refused_beside_ours():
    login = {"oauth.tokenUrl": "http://127.0.0.1:1", "oauth.clientId": "app"}
    login |= {"saslMechanism": "OAUTHBEARER"}
    unused = {"consumer.sasl.oauthbearer.scope": "a", "consumer.sasl.oauthbearer.extensions": "a"}
    assert set(problems("source", login | unused)) == set(unused)


def test_settings_of_other_tools_get_advice():
    names = [
        "binary",
        "key.class",
        "msg.class",
        "msg.class.inner",
        "dlq.topic",
        "output.backupSystem",
        "rierino.system.main.producer.acks",
        "systems.main.samza.factory",
        "createTopics",
        "topicSpec.numPartitions",
    ]
    found = problems("destination", {f"parameter.{name}": "x" for name in names})
    assert [found[name].startswith("is not supported; ") for name in names] == [True] * len(names)


def test_the_seeds_spelling_is_accepted():
    settings = {"parameter.consumer.bootstrap.servers": "127.0.0.1:1", "topics": "t"}
    with Plugin(builtin("kafka")) as plugin:
        plugin.configure(settings | {"parameter.consumer.auto.offset.reset": "earliest"})
        assert plugin.parameters["consumer.*"].secret


def test_without_the_driver_it_describes_itself_and_names_the_extra():
    code = "import sys; sys.modules['confluent_kafka'] = None; import headrace_kafka.__main__"
    with Plugin([sys.executable, "-c", code]) as plugin:
        assert "topics" in plugin.parameters
        with pytest.raises(PluginError, match=r'pip install "headrace\[kafka\]"'):
            plugin.configure(BASE["source"])
