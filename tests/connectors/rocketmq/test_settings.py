import subprocess
import sys
import time

import pytest

from headrace import ConfigError
from headrace_rocketmq.config import RocketDestinationConfig, RocketSourceConfig

ADDRESS = {"nameserver.address": "127.0.0.1:9876"}
SOURCE = ADDRESS | {"consumer.group": "g", "consumer.topic": "t"}
FROM = "consumer.offset.from.timestamp"
BY_TIME = SOURCE | {"consumer.offset.reset.to": "timestamp"}


def problem(config, settings, name):
    with pytest.raises(ConfigError) as raised:
        config.parse(settings)
    return raised.value.problems[name]


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("nameserver.address", "", "is required"),
        ("nameserver.address", ";", "host:port"),
        ("nameserver.address", "127.0.0.1", "host:port"),
        ("nameserver.address", "127.0.0.1:99999", "host:port"),
        ("nameserver.address", "http://127.0.0.1:1/list", "host:port"),
        ("consumer.group", "a b", "letters"),
        ("consumer.group", "g" * 121, "up to 120"),
        ("consumer.topic", "a.b", "letters"),
        ("consumer.tag", "a ||", "whole tags"),
        ("consumer.tag", "a || *", "whole tags"),
        ("consumer.tag", "* || *", "whole tags"),
        ("consumer.min.threads", "20", "consumer.group"),
        ("consumer.max.threads", "64", "consumer.group"),
        (FROM, "20270102030405", "consumer.offset.reset.to"),
        ("producer.timeout", "1", "destination"),
        ("resumeReset", "OLDEST", "consumer.offset.reset.to"),
        ("tls.enabled", "true", "tunnel"),
        ("secretKey", "alone", "accessKey"),
    ],
)
def test_a_source_refuses(name, text, advice):
    assert advice in problem(RocketSourceConfig, SOURCE | {name: text}, name)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("topic", "%RETRY%g", "broker's own"),
        ("producer.group", "a b", "letters"),
        ("mapper", "FieldNameBased", '"key"'),
        ("selector", "Default", '"tag"'),
        ("body", "text", "sdk.record.format"),
        ("consumer.topic", "t", "source"),
    ],
)
def test_a_destination_refuses(name, text, advice):
    settings = ADDRESS | {"sdk.record.format": "payload", name: text}
    assert advice in problem(RocketDestinationConfig, settings, name)


def test_a_start_time_has_three_spellings():
    local = time.strftime("%Y%m%d%H%M%S", time.localtime(1798859045))
    for text in ("2027-01-02T04:04:05+01:00", "1798859045000", local):
        assert RocketSourceConfig.parse(BY_TIME | {FROM: text}).start_ms == 1798859045000


@pytest.mark.parametrize("text", ["2027-01-02T03:04:05", "1798859045", "20271302030405", "soon"])
def test_a_start_time_is_not_guessed(text):
    assert "must be like" in problem(RocketSourceConfig, BY_TIME | {FROM: text}, FROM)


def test_the_plugin_describes_itself_without_java():
    check = "import sys, headrace_rocketmq; sys.exit('jpype' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
