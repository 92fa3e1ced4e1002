"""Optional groups of settings, other tools' names, and secrets among free-form settings."""

from typing import ClassVar

import pytest

from headrace import Config, ConfigError, Connector, Lazy, SourceConfig, setting
from headrace.secrets import mask
from headrace.wire.specification import specify


class Proxy(Config):
    host: str = setting("The host.")
    port: int = setting("The port.", default=80)

    def check(self):
        if self.port == 22:
            yield "port", "is for SSH"


class Example(SourceConfig):
    aliases: ClassVar = {"parameter.": "", "gateway": "proxy.host"}
    refused: ClassVar = {"dlq.*": "use a queue", "proxy*": "never said of a known name"}

    proxy: Proxy | None = setting("A proxy.", default=None)
    client: dict[str, str] = setting("Anything.", secret_keys="password|token")


def problems(settings):
    with pytest.raises(ConfigError) as raised:
        Example.parse(settings)
    return raised.value.problems


def test_a_group_exists_once_any_of_its_settings_is_given():
    assert Example.parse({}).proxy is None
    assert vars(Example.parse({"proxy.host": "h"}).proxy) == {"host": "h", "port": 80}
    assert problems({"proxy.port": "81"}) == {"proxy.host": "is required"}
    assert problems({"proxy.host": "h", "proxy.port": "22"}) == {"proxy.port": "is for SSH"}


def test_the_specification_requires_nothing_of_a_group_and_marks_secret_keys():
    connector = Connector(name="x", summary="x", source=Lazy("no.such:Class", Example, "x"))
    parameters = specify(connector).source_params
    assert {"proxy.host", "proxy.port"} < set(parameters)
    assert not parameters["proxy.host"].validations
    assert [name for name, one in parameters.items() if one.secret] == ["client.*"]


def test_aliases_apply_in_order_to_the_beginnings_of_names():
    config = Example.parse({"parameter.gateway": "h", "parameter.client.parameter.a": "1"})
    assert (config.proxy.host, config.client) == ("h", {"parameter.a": "1"})


def test_two_spellings_of_a_setting_must_agree():
    assert Example.parse({"proxy.host": "h", "gateway": "h"}).proxy.host == "h"
    assert problems({"proxy.host": "h", "gateway": "other"}) == {
        "gateway": 'is also given, with another value, as "proxy.host"'
    }


def test_a_refused_name_gets_its_advice():
    assert problems({"parameter.dlq.topic": "t", "dlq": "t", "proxy.host": "h"}) == {
        "dlq.topic": "is not supported; use a queue",
        "dlq": "is not known",
    }


def test_only_the_keys_that_match_are_secrets():
    config = Example.parse({"client.sasl.password": "swordfish-7", "client.user": "marlin-7"})
    assert config.client == {"sasl.password": "swordfish-7", "user": "marlin-7"}
    assert "swordfish-7" not in repr(config)
    assert mask("marlin-7:swordfish-7") == "marlin-7:***"
