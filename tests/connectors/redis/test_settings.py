import re
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headrace_redis
from headrace import ConfigError, Fatal, Retry
from headrace_redis.address import Address
from headrace_redis.config import RedisDestinationConfig, RedisSourceConfig
from headrace_redis.link import Refusal
from headrace_redis.source.fields import fields_of, rows_of


def test_prefixed_names_and_several_sentinels():
    settings = {
        "manager.parameter.uri": "rediss://u:p@a,[::1]:7/2",
        "manager.parameter.master": "m",
    }
    address = RedisSourceConfig.parse(settings | {"mode": "keys"}).address
    assert address == Address([("a", 26379), ("::1", 7)], 2, "u", "p", tls=True)


@given(st.text(), st.text())
def test_any_login_can_be_spelled_in_a_uri(user, password):
    address = Address.parse(f"redis://{quote(user, '')}:{quote(password, '')}@host", 1)
    assert (address.username, address.password) == (user, password)


@given(
    st.lists(
        st.lists(st.tuples(*[st.sampled_from(["a", "é", "\udcff"])] * 2), max_size=2), min_size=1
    )
)
def test_rows_by_column_are_those_made_one_by_one(items):
    flat = [[part for pair in item for part in pair] for item in items]
    if rows := rows_of(flat):
        assert list(rows) == list(map(fields_of, flat))


@pytest.mark.parametrize(
    ("config_class", "settings", "name"),
    [
        (RedisSourceConfig, {"redis.key": ""}, "redis.key"),
        (RedisSourceConfig, {"uri": "redis://:pass/word@host"}, "uri"),
        (RedisSourceConfig, {"uri": "redis://host:99999"}, "uri"),
        (RedisSourceConfig, {"uri": "redis://host/0?ssl=true"}, "uri"),
        (RedisSourceConfig, {"uri": "redis://host", "redis.port": "1"}, "uri"),
        (RedisSourceConfig, {"uri": "redis://a,b"}, "master"),
        (RedisSourceConfig, {"group": "g"}, "group"),
        (RedisSourceConfig, {"mode": "stream", "consumer": "c"}, "group"),
        (RedisSourceConfig, {"mode": "stream", "group": "g", "ignoreResume": "1"}, "ignoreResume"),
        (
            RedisSourceConfig,
            {"mode": "stream", "group": "g", "ignoreTerminate": "1"},
            "ignoreTerminate",
        ),
        (RedisSourceConfig, {"mode": "keys", "resumeReset": "OLDEST"}, "resumeReset"),
        (RedisSourceConfig, {"mode": "keys", "snapshot": "false"}, "snapshot"),
        (RedisSourceConfig, {"pollMs": "1", "pollingPeriod": "1s"}, "pollingPeriod"),
        (RedisDestinationConfig, {"mode": ""}, "mode"),
        (RedisDestinationConfig, {"mode": "keys"}, "redis.key"),
        (RedisDestinationConfig, {"mode": "stream", "ttl": "1s"}, "ttl"),
        (RedisDestinationConfig, {"maxLength": "1"}, "maxLength"),
        (RedisDestinationConfig, {"replicas": "1"}, "replicas"),
    ],
)
def test_refusals(config_class, settings, name):
    with pytest.raises(ConfigError) as caught:
        config_class.parse({"mode": "pubsub", "redis.key": "k"} | settings)
    assert list(caught.value.problems) == [name]
    assert "pass/word" not in str(caught.value)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("READONLY You can't write against a read only replica.", Retry),
        ("EXECABORT Transaction discarded because of: NOREPLICAS Not enough good replicas", Retry),
        ("BUSYGROUP Consumer Group name already exists", Fatal),
        ("ERR unknown command 'XADD', with args beginning with: 'private'", Fatal),
    ],
)
def test_what_an_error_reply_means(reply, kind):
    error = Refusal(reply).error()
    assert type(error) is kind
    assert "private" not in str(error)


def test_the_example_of_the_readme_is_valid(workspace):
    readme = Path(headrace_redis.__file__).parents[1] / "README.md"
    (example,) = re.findall(r"```yaml\n(.*?)```", readme.read_text(), re.DOTALL)
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")
