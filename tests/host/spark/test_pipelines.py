"""Pipelines on a local Spark. It is slow to start, so one run has them all."""

import base64
import io
import json
import re
from types import SimpleNamespace

import fastavro
import pytest
import yaml
from confluent_kafka import Producer, TopicPartition

from headrace.testing import eventually
from tests.services.kafka import PASSWORD, USER
from tests.support.docs import blocks
from tests.support.host import Workspace, destination, is_gone, pipeline, processor, source
from tests.support.http import serving
from tests.support.kafka import committed, produce, produce_rows
from tests.support.registry import LOGIN, Registry

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("spark"), pytest.mark.timeout(600)]

KEY = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}


def avro_key(number):
    fastavro.schemaless_writer(body := io.BytesIO(), KEY, {"id": number})
    return (1).to_bytes(5) + body.getvalue()


def fill_with_all_kinds(kafka, topic):
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b'{"aborted":true}')
    producer.flush(30)
    producer.abort_transaction(30)
    headers = [("a", b"1"), ("a", None), ("b", b"\xff"), ("c", b"text")]
    messages = [
        {"key": avro_key(1), "value": b'{"n":1.10,"big":18446744073709551617}', "timestamp": 1234},
        {"key": avro_key(2), "value": b'{"n":2}', "headers": headers},
        {"key": avro_key(1), "value": None},
        {"key": avro_key(3), "value": b"{broken"},
        {"key": b"not avro", "value": b"{}"},
        {"value": b"{}", "headers": {"do": "drop"}},
        {"value": b"{}", "headers": {"do": "refuse"}},
        b'{"n":3}',
    ]
    produce(kafka, topic, messages)


def all_kinds(kafka, topic, registry_url, group):
    """With processors in every place, and a login."""
    reader = source(
        "kafka",
        servers=kafka.sasl_address,
        topics=topic,
        groupID=group,
        readFromBeginning=True,
        caCert=kafka.certificates.ca,
        saslMechanism="SCRAM-SHA-512",
        saslUsername=USER,
        saslPassword=PASSWORD,
        **{"tls.enabled": True, "key.format": "avro", "value.format": "json"},
        **{"schemaRegistry.url": registry_url, **LOGIN},
    )
    reader["processors"] = [
        processor("filter", '{{ eq (index .Metadata "kafka.header.do") "drop" }}')
    ]
    writer = destination("file", path="all.jsonl")
    writer["processors"] = [
        processor("field.set", field=".Metadata.seen", value="{{ .Operation }}")
    ]
    queue = {"plugin": "file", "settings": {"path": "letters.jsonl"}}
    refuse = processor("error", '{{ eq (index .Metadata "kafka.header.do") "refuse" }}')
    return pipeline(reader, writer, id="kinds", processors=[refuse], dead_letters=queue)


def comparable(path, group):
    """The lines, without the times of reading and the group's name."""

    def without_group(position):
        return base64.b64decode(position[1]).decode().replace(group, "")

    def in_order(items):
        return ",".join(sorted(items[0].split(",")))

    text = re.sub(r'"position":"(.*?)"', without_group, path.read_text())
    text = re.sub(r'"opencdc.readAt":"\d+"', "readAt", text)
    if path.name == "letters.jsonl":
        text = re.sub(r'"opencdc.createdAt":"\d+"(?=,"conduit.dlq)', "createdAt", text)
    # The order of metadata depends on how the records were batched.
    return re.sub(r'(?<="metadata":{)[^{}]*', in_order, text).splitlines()


@pytest.fixture(scope="module")
def run(own_kafka, tmp_path_factory, spark_environment):
    kafka, registry = own_kafka, Registry()
    registry.add("key", KEY)

    def numbered(name, count=6, puppet=(), **settings):
        """A pipeline from a topic of so many ids to a puppet, all with this name."""
        kafka.new_topic(name=name)
        produce_rows(kafka, name, [{"id": number} for number in range(count)])
        usual = {"servers": kafka.address, "topics": name, "readFromBeginning": True}
        reader = source("kafka", groupID=name, **{**usual, "value.format": "json", **settings})
        return pipeline(reader, spark.puppet(destination, name, **dict(puppet)), id=name)

    def has_ended(name):
        return re.search(rf"ERROR {name}:", host.log)

    def is_at(group, topic, offset):
        return committed(kafka, group, topic) == [offset]

    with (
        Workspace(tmp_path_factory.mktemp("plain")) as plain,
        Workspace(tmp_path_factory.mktemp("on-spark")) as spark,
        serving(registry) as url,
    ):
        fill_with_all_kinds(kafka, kinds := kafka.new_topic())
        moved, gone = numbered("moved", 3), numbered("gone", 0)
        skipped = numbered("skipped", 0, skipMissing=True)
        plain.puppet(destination, "unused")
        plain.write(all_kinds(kafka, kinds, url, "plain"), moved, gone, skipped)
        plain_log = plain.run("--until-idle=1")

        for name in ("moved", "gone", "skipped"):
            produce_rows(kafka, name, [{"id": number} for number in range(3, 6)])
        admin = kafka.admin()
        lost = [TopicPartition(name, 0, 2) for name in ("gone", "skipped")]
        for future in admin.delete_records(lost).values():
            future.result(30)
        ours, gate = kafka.certificates, spark.folder / "gate"
        mutual = {"servers": kafka.mutual_tls_address, "tls.enabled": True, "caCert": ours.ca}
        mutual |= {"clientCert": ours.client_cert, "clientKey": ours.client_key}
        late = {"topics": "", "topicPattern": "upcoming(-[0-9])?", "readFromBeginning": False}
        example = blocks("docs/spark.md", "yaml")[0].replace("127.0.0.1:9092", kafka.address)
        (spark.folder / "orders.py").write_text(blocks("docs/spark.md", "python")[0])
        produce(kafka, kafka.new_topic(name="orders"), [b'{"price":1.10,"quantity":3}'])
        both, second = numbered("both", 1), numbered("second", 2)["connectors"][0]
        both["connectors"].append(second | {"id": "second"})
        spark.write(
            all_kinds(kafka, kinds, url, "on-spark"),
            moved,
            gone,
            skipped,
            numbered("upcoming", **mutual, **late),
            numbered("rejected", puppet={"reject": 4}, commitOffsetsSize=3),
            numbered("crashed", puppet={"fault": "exit", "faultAt": 2}),
            numbered("drained", puppet={"gate": gate}, commitOffsetsSize=3),
            numbered("stuck", puppet={"fault": "block", "faultAt": 0}),
            both,
            *yaml.safe_load(example)["pipelines"],
        )
        registry.outages = 2
        host = spark.start(
            "--spark=local[4]", "--log-level=debug", "--stop-timeout=30", env=spark_environment
        )
        eventually(lambda: "upcoming: running" in host.log or host.poll() is not None, 200)
        produce_rows(kafka, "upcoming", [{"id": 6}])
        produce_rows(kafka, kafka.new_topic(name="upcoming-1"), [{"id": 7}])
        for condition in (
            lambda: has_ended("gone") and has_ended("rejected"),
            lambda: is_at("on-spark", kinds, 10) and is_at("headrace.orders:in", "orders", 1),
            lambda: is_at("moved", "moved", 6) and is_at("skipped", "skipped", 3),
            lambda: is_at("upcoming", "upcoming", 7) and is_at("upcoming", "upcoming-1", 1),
            lambda: is_at("crashed", "crashed", 6) and spark.journal("stuck").events("fault"),
            lambda: is_at("both", "both", 1) and is_at("second", "second", 2),
            lambda: len(spark.journal("drained").events("open")) == 2,
        ):
            eventually(lambda: condition() or host.poll() is not None, 120)  # noqa: B023
        processes = host.children(recursive=True)
        host.terminate()
        eventually(lambda: "stopping once" in host.log)
        gate.touch()
        log = host.finish(status=1)
        yield SimpleNamespace(
            kafka=kafka, plain=plain, plain_log=plain_log, spark=spark, log=log, processes=processes
        )


def test_records_and_dead_letters_are_those_of_the_kafka_source(run):
    for name, count in (("all.jsonl", 4), ("letters.jsonl", 3)):
        expected = comparable(run.plain.folder / name, "plain")
        assert len(expected) == count
        assert comparable(run.spark.folder / name, "on-spark") == expected
    for log in (run.plain_log, run.log):
        assert "kinds: stopped, 4 written, 3 rejected, 1 filtered, in" in log


def test_an_outage_of_the_registry_is_waited_out(run):
    assert len(re.findall(r"WARN +schema registry: .*trying again", run.log)) == 2


def test_secrets_reach_neither_the_log_nor_the_state(run):
    files = [path for path in (run.spark.folder / ".headrace").rglob("*") if path.is_file()]
    assert any(path.parent.name == "offsets" for path in files)
    key_line = run.kafka.certificates.client_key.splitlines()[1]
    for secret in (PASSWORD, LOGIN["schemaRegistry.password"], key_line, "BEGIN PRIVATE KEY"):
        assert secret not in run.log
        assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_it_goes_on_where_a_host_without_spark_stopped(run):
    assert run.spark.journal("moved").items("write") == [0, 1, 2, 3, 4, 5]
    assert "moved: stopped, 3 written" in run.log


def test_a_new_group_takes_what_is_upcoming_and_all_of_a_later_topic(run):
    assert sorted(run.spark.journal("upcoming").items("write")) == [6, 7]


def test_messages_that_are_gone_stop_the_pipeline_unless_they_may_be_skipped(run):
    assert re.search(r'ERROR gone: Spark: messages are gone: .*gone-0.*"skipMissing"', run.log)
    assert "gone: failed, 0 written" in run.log
    assert run.spark.journal("skipped").items("write") == [5]


def test_a_rejection_without_a_queue_stops_the_job_before_its_checkpoint(run):
    assert "\"rejected\" rejected the record at position 'k1:rejected:rejected:0:4'" in run.log
    assert "rejected: failed, 4 written" in run.log
    assert committed(run.kafka, "rejected", "rejected") == [3]


def test_a_crash_of_a_plugin_restarts_the_query(run):
    assert "crashed: stopped, 6 written, 0 rejected, 1 restart" in run.log
    assert run.spark.journal("crashed").items("write") == [0, 1, 2, 3, 4, 5]


def test_a_signal_finishes_the_micro_batch_and_begins_no_other(run):
    assert run.spark.journal("drained").items("write") == [0, 1, 2]
    assert committed(run.kafka, "drained", "drained") == [3]
    assert "drained: stopped, 3 written" in run.log


def test_a_micro_batch_that_outlasts_the_stop_is_not_checkpointed(run):
    assert "ERROR stuck: did not drain within 30 s" in run.log
    assert committed(run.kafka, "stuck", "stuck") == [0]


def test_each_source_has_a_query(run):
    assert sorted(run.spark.journal("both").items("write")) == [0, 0, 1]


def test_plugins_are_torn_down_and_nothing_is_left_running(run):
    for name in ("upcoming", "drained", "crashed", "both"):
        journal = run.spark.journal(name)
        ends = journal.events("teardown", "fault")
        assert len(journal.events("open")) == len(ends)
        assert len(journal.events("created")) == 1
    eventually(lambda: all(map(is_gone, run.processes)))
    assert "hides its connection" not in run.log


def test_the_example_in_the_manual(run):
    (file,) = (run.spark.folder / "archive").rglob("2*.jsonl")
    assert json.loads(file.read_text(), parse_float=str)["total"] == "3.30"


def test_another_source_is_refused_before_spark_starts(workspace):
    workspace.write(pipeline(source("generator"), destination("log")))
    log = workspace.run("--spark=local", status=2)
    assert re.search(
        r'pipeline.yml:\d+: .* cannot read "generator"; publish it to Kafka first', log
    )
    assert "starting on" not in log


def test_it_does_not_run_beside_a_member_of_its_group(own_kafka, workspace):
    topic = own_kafka.new_topic()
    reader = source("kafka", servers=own_kafka.address, topics=topic, groupID=topic)
    workspace.write(pipeline(reader, destination("log")))
    member = workspace.start()
    eventually(lambda: "running" in member.log)
    log = workspace.run("--spark=local", "--state=other", "--max-restarts=0", status=1)
    assert f'the group "{topic}" has members' in log


def test_a_wrong_master_is_explained(own_kafka, workspace, spark_environment):
    reader = source("kafka", servers=own_kafka.address, topics="none", groupID="wrong-master")
    workspace.write(pipeline(reader, destination("log")))
    log = workspace.run("--spark=nowhere", status=1, env=spark_environment)
    assert re.search(r"Spark did not start .*Master must.*check --spark", log)
