"""Each behaviour of Samza's SystemDescriptor."""

from datetime import timedelta
from pathlib import Path

import pytest

from headrace_host.api import (
    CassandraSystem,
    GenericSystem,
    InvalidPipeline,
    KafkaSystem,
    Pipeline,
    SpecificSystem,
    System,
    read,
)
from headrace_host.registry import Registry

FACTORY = "org.apache.samza.system.kafka.KafkaSystemFactory"


def payloads(source, **options):
    return sorted(record.after for batch in read(source, **options) for record in batch)


def suffixed(suffix):
    def transform(record):
        record.after += suffix
        return record

    return transform


def disk(**more):
    for name in "ab":
        Path(name).write_text(f"{name}\n")
    return GenericSystem("disk", "file", **more).with_stream_defaults(follow=False)


def test_to_config_is_flat_and_methods_return_the_descriptor():
    system = GenericSystem("k", FACTORY)
    assert (system.name, system.transformer, system.expander) == ("k", None, None)
    assert system.with_settings(servers=["a:1", "b:2"], tls=True) is system
    assert system.with_settings({"deliveryTimeout": timedelta(seconds=90)}) is system
    assert system.with_stream_defaults({"replication.factor": 2}) is system
    assert system.with_default_start("oldest") is system
    assert system.to_config() == {
        "systems.k.samza.factory": FACTORY,
        "systems.k.servers": "a:1,b:2",
        "systems.k.tls": "true",
        "systems.k.deliveryTimeout": "90s",
        "systems.k.default.stream.replication.factor": "2",
        "systems.k.default.stream.samza.offset.default": "oldest",
    }
    assert system.input("a", groupID="g").with_start("upcoming").to_config() == {
        "systems.k.streams.a.groupID": "g",
        "systems.k.streams.a.samza.offset.default": "upcoming",
    }


def test_a_stream_goes_before_the_default_and_configuration_before_the_descriptor():
    system = GenericSystem("k", FACTORY).with_settings(servers="code:1", clientID="code")
    system.with_stream_defaults({"replication.factor": 2}).with_default_start("oldest")
    pipeline = Pipeline("p").read(system.input("a"), system.input("b").with_start("upcoming"))
    pipeline.write(system.output("c"), system.output("d", {"replication.factor": 3}))
    pipeline.write(system.output("e", {"create.replicationFactor": 3}))
    Path("site.yml").write_text("systems: {k: {settings: {servers: 'file:1'}}}")
    Path("site.properties").write_text("systems.k.streams.e.replication.factor=4")
    text = pipeline.explain(
        config=["site.yml", "site.properties"], overrides={"systems.k.clientID": 7}
    )

    def values(name):
        return [line.split()[2] for line in text.splitlines() if line.split()[0] == name]

    assert values("readFromBeginning") == ["true", "false"]
    assert values("create.replicationFactor") == ["2", "3", "4"]
    assert (set(values("servers")), set(values("clientID"))) == ({"file:1"}, {"7"})
    assert f"topics = a  ({__file__}:" in text


def test_a_transformer_applies_to_every_input_as_it_runs_unless_one_has_its_own():
    system = disk(transformer=suffixed(b"!"))
    own = system.input("b").with_transformer(suffixed(b"?")).process(suffixed(b"."))
    assert payloads(Pipeline("p").read(system.input("a"), own)) == [b"a!", b"b?."]


def test_an_expander_is_called_as_the_pipeline_is_described():
    calls = []

    def expand(stream):
        calls.append(stream.name)
        return [stream.system.input(name).process(suffixed(name.encode())) for name in stream.name]

    pipeline = Pipeline("p").read(disk(expander=expand).input("ab").process(suffixed(b".")))
    assert calls == ["ab"]
    assert (payloads(pipeline), calls) == ([b"aa.", b"bb."], ["ab"])


def test_what_an_input_expands_to_inherits_from_it():
    def expand(stream):
        return [stream.system.input("a"), stream.system.input("b", follow=True)]

    whole = disk(expander=expand).input("ab", format="csv", follow="no").with_start("upcoming")
    pipeline = Pipeline("p").read(whole.with_id("second").with_transformer(suffixed(b"!")))
    lines = [line.split("  (")[0].strip() for line in pipeline.explain().splitlines()]
    assert [line for line in lines if line.startswith(("second", "fo", "resume"))] == [
        line
        for name, follow in (("a", "no"), ("b", "true"))
        for line in (
            f"second:disk.{name}: source file, system disk",
            f"follow = {follow}",
            "format = csv",
            "resumeReset = NEWEST",
        )
    ]
    assert len(whole.connector_for(whole.system.input("a")).processors) == 1


def test_a_start_counts_only_while_there_is_no_position():
    Path("in").mkdir()
    Path("in/1").write_text("old\n")
    folder = disk().with_settings(settle="0s").with_default_start("upcoming")
    assert payloads(folder.input("in")) == []
    Path("in/2").write_text("new\n")
    assert payloads(folder.input("in")) == [b"new"]
    assert payloads(folder.input("in").with_start("oldest").with_id("all")) == [b"new", b"old"]


def test_a_descriptor_can_extend_the_base_with_methods_of_its_own():
    class Letters(System):
        def __init__(self):
            super().__init__("letters", "builtin:file")

        def first(self):
            return self.input("a", follow=False)

    disk()
    assert payloads(Letters().first()) == [b"a"]


def test_specific_descriptors_check_against_the_specification():
    kafka = KafkaSystem("k").with_settings({"consumer.anything": 1}, groupID="g", acks="ALL")
    for mistake, message in [
        (
            lambda: kafka.with_settings(server="a"),
            r'test_descriptors.py:\d+: .*did you mean "servers"',
        ),
        (lambda: kafka.with_stream_defaults(compression="rar"), "is not one of lz4"),
        (lambda: kafka.input("a", pollTimeoutMs="soon"), "not a whole number"),
        (lambda: kafka.output("a", groupID="g"), '"groupID": is not known'),
        (lambda: kafka.with_default_start("newest"), "oldest or upcoming"),
        (lambda: CassandraSystem("c").input("t"), "has no source"),
        (lambda: KafkaSystem("a.b"), "a system's name"),
    ]:
        with pytest.raises(InvalidPipeline, match=message):
            mistake()


def test_every_connector_has_a_specific_descriptor():
    builtin = {f"builtin:{executable.name}" for executable in Registry(None).builtin}
    assert {kind.plugin for kind in SpecificSystem.__subclasses__()} == builtin
