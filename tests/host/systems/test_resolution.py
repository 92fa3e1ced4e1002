"""How a connector's settings come about. Nothing here needs a server."""

import textwrap
from pathlib import Path

import pytest

from headrace_host.errors import InvalidPipeline
from headrace_host.parameters import may_be_shown
from headrace_host.pipelines import load
from headrace_host.pipelines.spelling import plugin_for
from headrace_host.registry import Registry
from tests.support.docs import blocks

REGISTRY = Registry(None)  # it asks each plugin only once
IN, OUT = "{id: in, type: source, system: k, stream: a}", "{id: out, type: destination, system: k}"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resolved(
    systems="", source=IN, destination=OUT, properties="", overrides=(), whole="", earlier=()
):
    text = f"systems: {{{systems}}}\npipelines: [{{id: p, connectors: [{source}, {destination}]}}]"
    Path("p.yml").write_text(whole or text)
    Path("c.properties").write_text(textwrap.dedent(properties))
    loaded = load(Path("p.yml"))
    loaded.configure(map(Path, [*earlier, "c.properties"]), dict(overrides), "--set")
    loaded.resolve(REGISTRY)
    if loaded.problems:
        raise InvalidPipeline(*loaded.problems)
    return loaded.pipelines[0].connectors


def test_the_documented_file():
    source, destination = resolved(whole=blocks("docs/systems.md", "yaml")[0])
    shared = {"servers": "kafka:9092", "value.format": "json"}
    assert source.settings == shared | {
        "topics": "orders",
        "groupID": "billing",
        "readFromBeginning": "false",
    }
    backup = {"backup.servers": "standby:9092", "backup.topic": "audit-spare"}
    assert destination.settings == shared | backup | {"topic": "audit", "compression": "zstd"}


def test_the_documented_properties():
    source, destination = resolved(
        source="{id: in, type: source, system: shop, stream: orders}",
        destination="{id: out, type: destination, system: events, stream: copy}",
        properties=blocks("docs/systems.md", "properties")[0],
    )
    assert (source.plugin, source.id, destination.plugin) == (
        "builtin:mongo",
        "orders_offset",
        "builtin:kafka",
    )
    assert source.settings == {
        "uri": "mongodb://mongo:27017",
        "database": "shop",
        "pollMs": "500",
        "collection": "orders",
    }
    assert destination.settings == {
        "servers": "kafka:9092",
        "create.replicationFactor": "2",
        "topic": "copy",
    }
    assert source.setting_origins["pollMs"] == "c.properties:4"


LADDER = [
    (level, place)
    for level in ("system", "default", "stream")
    for place in ("file", "connector", "properties", "set")
    if place != "connector" or level == "stream"
]


@pytest.mark.parametrize("top", range(len(LADDER)))
def test_each_rung_of_the_precedence_beats_all_below(top):
    given = {rung: f"{rung[0]}-{rung[1]}" for rung in LADDER[: top + 1]}
    keys = {"system": "", "default": "default.stream.", "stream": "streams.a."}

    def block(level, place="file"):
        return f"{{clientID: {given[level, place]}}}" if (level, place) in given else "{}"

    def flat(place):
        return {
            f"systems.k.{keys[level]}clientID": text
            for (level, at), text in given.items()
            if at == place
        }

    source, _ = resolved(
        f"k: {{plugin: kafka, settings: {block('system')}, stream-defaults: {block('default')},"
        f" streams: {{a: {block('stream')}}}}}",
        IN.replace("}", f", settings: {block('stream', 'connector')}}}"),
        properties="\n".join(f"{key}={text}" for key, text in flat("properties").items()),
        overrides=flat("set"),
    )
    assert source.settings["clientID"] == given[LADDER[top]]


def test_starts_follow_the_precedence_and_yield_to_a_setting_beside_them():
    def reads_all(system, own=""):
        source, _ = resolved(f"k: {{plugin: kafka, {system}}}", IN.replace("}", f", {own}}}"))
        return source.settings["readFromBeginning"]

    assert reads_all("start: OLDEST") == "true"
    assert reads_all("start: oldest", "start: upcoming") == "false"
    assert reads_all("settings: {readFromBeginning: true}, start: upcoming") == "false"
    assert reads_all("stream-defaults: {readFromBeginning: no}, start: oldest") == "no"
    assert reads_all("stream-defaults: {readFromBeginning: no}", "start: oldest") == "true"


def test_a_start_undoes_the_other_ways_to_say_it_and_those_of_earlier_places():
    upcoming = IN.replace("}", ", start: upcoming}")
    source, _ = resolved(
        "k: {plugin: kafka, settings: {consumer.auto.offset.reset: earliest},"
        " streams: {a: {readFromBeginning: true}}}",
        upcoming,
    )
    assert source.settings == {"topics": "a", "readFromBeginning": "false"}
    source, _ = resolved("k: {plugin: mongo, settings: {resumeReset: OLDEST}}", upcoming)
    assert source.settings == {"collection": "a", "snapshot": "false"}
    Path("first.properties").write_text("systems.k.readFromBeginning=true")
    source, _ = resolved(
        "k: {plugin: kafka}",
        earlier=["first.properties"],
        properties="systems.k.samza.offset.default=upcoming",
    )
    assert source.settings["readFromBeginning"] == "false"


@pytest.mark.parametrize(
    ("system", "settings"),
    [
        ("{plugin: kafka, settings: {topicPattern: 'x.*'}}", {"topics": "a"}),
        ("{plugin: postgres, settings: {table: other}}", {"tables": "a"}),
    ],
)
def test_a_connector_that_names_its_stream_gets_no_other_from_its_system(system, settings):
    source, _ = resolved(f"k: {system}")
    assert source.settings == settings


def test_two_spellings_of_a_debezium_setting_are_one():
    source, _ = resolved(
        "k: {plugin: debezium, settings: {debezium.table.include.list: b, database.hostname: dev}},"
        " l: {plugin: log}",
        destination=OUT.replace("system: k", "system: l"),
        overrides={"systems.k.debezium.database.hostname": "live"},
    )
    assert source.settings == {"table.include.list": "a", "debezium.database.hostname": "live"}
    assert may_be_shown(REGISTRY.find("debezium").specification, "source", "table.include.list")


def test_lines_without_effect_are_pointed_out_and_not_shown(caplog):
    resolved(
        "k: {plugin: kafka}, other: {plugin: kafka, streams: {b: {env: e}}}",
        properties="systems.k.streams.aa.env=e\ncorrect-horse\nrierino.runner.name=x",
    )
    assert caplog.messages == [
        "c.properties:2: this line has no effect: only systems.* is read",
        "c.properties:3: this line has no effect: only systems.* is read",
        'c.properties:1: no connector has the stream of "systems.k.streams.aa.env"',
    ]


def test_a_wrongly_described_system_is_not_used_with_what_else_is_said_of_it():
    Path("p.yml").write_text(
        "systems: {k: {setings: {servers: live}}}\n"
        f"pipelines: [{{id: p, connectors: [{IN}, {OUT}]}}]"
    )
    loaded = load(Path("p.yml"))
    loaded.configure([], {"systems.k.samza.factory": "kafka"}, "--set")
    loaded.resolve(REGISTRY)
    assert loaded.pipelines == []


def test_each_role_gets_its_own_and_a_misspelling_reaches_the_plugin():
    source, destination = resolved(
        "k: {plugin: kafka, settings: {groupID: g, acks: all, grupID: x},"
        " streams: {a.b: {env: e}}}",
        properties="""\
            ! Samza's own
            job.name = shop
            systems.k.parameter.consumer.fetch.min.bytes : 5
            rierino.system.k.producer.linger.ms \\
                7
            systems.k.parameter.output.backupSystem=spare
            systems.k.parameter.output.backupStream=j\\u00f6rg
            systems.spare.samza.factory=org.apache.samza.system.kafka.KafkaSystemFactory
            systems.spare.producer.bootstrap.servers=spare:1
            systems.spare.compression=gzip
            systems.spare.tsl=true
            """,
    )
    assert source.settings == {
        "groupID": "g",
        "grupID": "x",
        "consumer.fetch.min.bytes": "5",
        "topics": "a",
    }
    backup = {"backup.servers": "spare:1", "backup.topic": "jörg", "backup.tsl": "true"}
    assert (
        destination.settings == {"acks": "all", "grupID": "x", "producer.linger.ms": "7"} | backup
    )
    assert destination.setting_origins["backup.servers"] == "c.properties:9"


@pytest.mark.parametrize(
    "manager",
    ["Action", "Debezium", "Etcd", "HDFS", "Mail", "Mongo", "Noop", "odata4.Odata", "Redis"],
)
def test_every_manager_is_a_plugin(manager):
    plugin, _ = plugin_for(f"com.rierino.state.cdc.{manager}CDCManager")
    assert REGISTRY.find(plugin).kind == "builtin"


def test_a_manager_goes_before_its_factory_and_brings_its_mode():
    properties = """
        systems.r.consumer.manager=com.rierino.state.cdc.RedisCDCManager
        systems.r.samza.factory=com.rierino.samza.CDCSystemFactory
        systems.r.consumer.dlq.suffix=_fail
        """
    source, _ = resolved(
        "k: {plugin: log}", "{id: in, type: source, system: r}", properties=properties
    )
    assert (source.plugin, source.settings) == (
        "builtin:redis",
        {"mode": "keys", "dlq.suffix": "_fail"},
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"systems": "kk: {plugin: kafka}", "source": IN.replace("system: k", "system: kkk")},
            'p.yml:2: the system "kkk" is not described; did you mean "kk"',
        ),
        (
            {
                "systems": "k: {plugin: log}, kkk: {plugin: log}",
                "overrides": {"systems.kk.env": "a"},
            },
            '--set: the system "kk" has no plugin; did you mean "kkk"',
        ),
        ({"overrides": {"systems.k.streams.b.env": "a"}}, "no connector has the stream"),
        ({"overrides": {"servers": "a"}}, "not of the form systems"),
        ({"properties": "\nSystems.k.env=a"}, "c.properties:2: .* not of the form"),
        ({"properties": r"systems.k.env=\u12"}, "bad .u escape"),
        (
            {"properties": "systems.k.samza.factory=com.example.Mine"},
            "no plugin stands for the class",
        ),
        ({"properties": r"systems.k.env=\ud800"}, "c.properties:1: .* not valid Unicode"),
        ({"properties": '{"systems": {}}'}, "no key is of the form"),
        ({"systems": "k: {plugin: generator}"}, "no use for the name of a stream"),
        ({"properties": "systems.k.backup.system=k"}, 'the backup system "k" has no "servers"'),
        (
            {"properties": "systems.k.backup.system=k\nsystems.k.backup.servers=a"},
            'cannot go with "backup.servers"',
        ),
        (
            {"properties": "systems.k.backup.stream=a\nsystems.k.backup.topic=b"},
            'cannot go with "backup.topic"',
        ),
        ({"properties": "systems.k.offset.state=a b"}, '"offset.state" must be at most'),
        ({"properties": "systems.k.offset.state=out"}, 'the connector id "out" is taken'),
        ({"properties": "systems.k.default.stream.samza.offset.default=new"}, "oldest or upcoming"),
        ({"systems": "k: {plugin: generator, start: oldest}"}, "no choice of start"),
        ({"systems": "k: {plugin: kafak}"}, 'did you mean "kafka"'),
        ({"systems": "k.1: {plugin: kafka}"}, "a system's name is"),
        ({"source": "{id: in, type: source, system: k, plugin: kafka}"}, "not both"),
        (
            {"destination": "{id: out, type: destination, system: k, start: oldest}"},
            "only a source",
        ),
        (
            {"systems": "k: {plugin: kafka, settings: {backup.system: l}}, l: {plugin: log}"},
            "both be kafka",
        ),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InvalidPipeline, match=message):
        resolved(**{"systems": "k: {plugin: kafka}"} | arguments)
