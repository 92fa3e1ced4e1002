"""Each setting of the products in docs/compatibility.md does what its table says.

One that works changes the configuration that the connector ends up with. One that is refused gets
a message with the table's advice. Settings go through the host's loader and the connector's own
`configure`, in this process.
"""

import dataclasses
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points

import pytest

from headrace import Batch, Config, ConfigError, Record
from headrace.component import Context
from headrace.kafka.group_id import resolve_group
from headrace.wire.specification import specify
from headrace_host.api import GenericSystem
from headrace_host.pipelines import load
from headrace_host.processors import find
from headrace_host.registry import ENTRY_POINTS, Registry
from tests.support.docs import ROOT

CONNECTORS = {entry.name: entry.load() for entry in entry_points(group=ENTRY_POINTS)}
REGISTRY = Registry(None)
for executable in REGISTRY.builtin:  # spares a process for each
    vars(executable)["specification"] = specify(CONNECTORS[executable.name])

HOST = "127.0.0.1:1"
URL = f"http://{HOST}"
PARAMETER = "consumer.manager.parameter."
KAFKA_FACTORY = "org.apache.samza.system.kafka.KafkaSystemFactory"


def tables():
    """The rows of the page's tables, by heading and by the table's first two titles."""
    rows, heading, titles = defaultdict(list), "", None
    for line in (ROOT / "docs/compatibility.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if line.startswith("#"):
            heading = line.strip("#` ")
        if not line.startswith("|"):
            titles = None
        elif not titles:
            titles = cells[:2]
        elif cells[0] != "---":
            rows[heading, *titles].append(cells)
    return rows


def quoted(cell):
    return re.findall("`(.*?)`", cell)


TABLES = tables()
VERDICTS = {
    (heading, f"mail.<protocol>{name}" if name.startswith(".") else name): verdict
    for (heading, _, title), rows in TABLES.items()
    if title == "Here"
    for names, verdict in rows
    for name in quoted(names)
}
MANAGER_ROWS = {quoted(row[0])[0]: row for row in TABLES["CDC managers", "Manager", "Plugin"]}


@dataclass(frozen=True)
class Place:
    """A connector with just enough settings. With no plugin, they are the keys of a system."""

    role: str
    plugin: str
    settings: dict
    stream: str = ""

    def having(self, settings):
        return replace(self, settings=self.settings | settings)

    def resolve(self, folder):
        own = {"plugin": self.plugin, "settings": self.settings}
        connector = own if self.plugin else {"system": "s", "stream": self.stream}
        other = "destination" if self.role == "source" else "source"
        connectors = [
            {"id": "it", "type": self.role, **connector},
            {"id": "other", "type": other, "plugin": "file"},
        ]
        pipelines, properties = folder / "pipeline.yml", folder / "systems.properties"
        pipelines.write_text(json.dumps({"pipelines": [{"id": "p", "connectors": connectors}]}))
        properties.write_text(
            "".join(
                f"{'systems.s.' * (not key.startswith(('systems.', 'rierino.')))}{key}={text}\n"
                for key, text in ({} if self.plugin else self.settings).items()
            )
        )
        loaded = load(pipelines)
        loaded.configure([properties], {}, "")
        loaded.resolve(REGISTRY)
        assert not loaded.problems
        (spec,) = (one for one in loaded.pipelines[0].connectors if one.role == self.role)
        return spec

    def configure(self, folder):
        spec = self.resolve(folder)
        kind = getattr(CONNECTORS[REGISTRY.find(spec.plugin).name], self.role)
        component = kind()
        component.config = kind.config_class.parse(spec.settings)
        component.context = Context(spec.id, folder)
        component.configure(component.config)
        return component

    def outcome(self, folder):
        component = self.configure(folder)
        return component.context.connector_id, plain(component.config)

    def refusal(self, folder):
        try:
            self.configure(folder)
        except ConfigError as error:
            return str(error)
        return None


def plain(value):
    """Configs do not compare by themselves."""
    if isinstance(value, Config):
        value = {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    return {key: plain(one) for key, one in value.items()} if isinstance(value, dict) else value


def both(plugin, settings):
    return Place("source", plugin, settings), Place("destination", plugin, settings)


def manager(name, settings):
    own = {PARAMETER + key: text for key, text in settings.items()}
    return Place("source", "", {"consumer.manager": f"com.rierino.state.cdc.{name}", **own})


@dataclass(frozen=True)
class Case:
    """`name` is as the table has it. With `advice`, the settings are to be refused."""

    name: str
    place: Place
    settings: dict = field(default_factory=dict)
    advice: str = ""


def works(place, settings, prefix=""):
    return [Case(name, place, {prefix + name: text}) for name, text in settings.items()]


def refused(place, advice, *names):
    """A name can bring its value, as in `acks=0`."""
    examples = {name: name.replace("<protocol>", "imap").replace("*", "x") for name in names}
    return [
        Case(name, place, {example.partition("=")[0]: example.partition("=")[2] or "1"}, advice)
        for name, example in examples.items()
    ]


MAIL_LOGIN = {"mail.host": "127.0.0.1", "mail.user": "ann", "mail.password": "first-secret"}
MANAGERS = {  # what each needs, and another value for each of its own settings
    "NoopCDCManager": ({"ms": "5"}, {"ms": "500"}),
    "ActionCDCManager": ({"url": URL, "action": "a"}, {"action": "b", "source.stream": "orders"}),
    "MongoCDCManager": ({"database": "a"}, {"uri": f"mongodb://{HOST}", "database": "b"}),
    "RedisCDCManager": ({}, {"uri": f"redis://{HOST}", "master": "main"}),
    "EtcdCDCManager": (
        {"url": URL, "user": "ann", "password": "first-secret"},
        {"url": f"{URL}1", "namespace": "/app/", "user": "bo", "password": "second-secret"},
    ),
    "DebeziumCDCManager": (
        {"connector.class": "io.debezium.connector.mysql.MySqlConnector"},
        {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
        },
    ),
    "HDFSCDCManager": (
        {"uri": f"hdfs://{HOST}/a"},
        {"uri": f"hdfs://{HOST}/b", "hdfs.<parameter>": "2"},
    ),
    "OdataCDCManager": ({"url": URL, "path": "A"}, {"url": f"{URL}/odata", "path": "B"}),
    "MailCDCManager": (MAIL_LOGIN, {"mail.host": "localhost"}),
}
SHARED = {  # by the key in a properties file, with the values that some source has no default of
    "consumer.dlq.suffix": ["_fail"],
    "consumer.dlq.enrich": ["false"],
    "consumer.offset.type": ["long", "comparable", "unordered"],
    "consumer.pollMs": ["5000"],
    "consumer.asPulse": ["true"],
    f"{PARAMETER}ignoreTerminate": ["true"],
    f"{PARAMETER}onResumeFail": ["SKIP", "MUTE"],
    f"{PARAMETER}onRecordFail": ["SKIP", "MUTE"],
    f"{PARAMETER}ignoreResume": ["true"],
    f"{PARAMETER}resumeReset": ["OLDEST", "NEWEST"],
    f"{PARAMETER}disableReconnect": ["true"],
    f"{PARAMETER}retriesPerStep": ["3"],
    f"{PARAMETER}backoffSteps": ["1000,30000"],
    "commitMs": ["5000"],
    "offset.state": ["orders_offset"],
}


def bare(key):
    return key.removeprefix(PARAMETER).removeprefix("consumer.")


def shared_cdc_settings():
    etcd = manager("EtcdCDCManager", {"url": URL})
    yield from (Case(bare(key), etcd, {key: texts[0]}) for key, texts in SHARED.items())
    yield Case(
        "manager",
        etcd,
        {"consumer.manager": "com.rierino.state.cdc.ActionCDCManager"},
    )
    fatal = etcd.having({f"{PARAMETER}onRecordFail": "FATAL"})
    yield Case("onRecordFail", fatal, {f"{PARAMETER}onRecordFail": "DLQ"})


def kafka_systems():
    system = {"samza.factory": KAFKA_FACTORY, "bootstrap.servers": HOST}
    source, destination = (replace(place, stream="orders") for place in both("", system))
    for place in source, destination:
        yield from refused(place, "value.format", "binary", "msg.class", "msg.class.inner")
        yield from refused(place, "key.format", "key.class")
        yield Case("systems.<alias>.*", place, {"systems.s.bootstrap.servers": f"{HOST}1"})
    own = "rierino.system.<alias>"
    yield Case(f"{own}.consumer.*", source, {"rierino.system.s.consumer.fetch.min.bytes": "9"})
    yield Case(f"{own}.producer.*", destination, {"rierino.system.s.producer.batch.size": "1"})
    earliest = {"parameter.consumer.auto.offset.reset": "earliest"}
    yield Case("parameter.consumer.<property>", source, earliest)
    yield Case("parameter.producer.<property>", destination, {"parameter.producer.linger.ms": "9"})
    yield from refused(destination, "leave it out", "parameter.producer.acks=0")
    spare = {"systems.spare.samza.factory": KAFKA_FACTORY, "systems.spare.servers": f"{HOST}1"}
    backup = {"parameter.output.backupSystem": "spare", "parameter.output.backupStream": "journal"}
    yield from works(destination.having(spare), backup)


def email():
    addresses = {"mail.from": "ann@example.com", "to": "bo@example.com"}
    source = Place("source", "mail", MAIL_LOGIN)
    destination = Place("destination", "mail", MAIL_LOGIN | addresses)
    general = {"mail.host": "localhost", "mail.user": "bo", "mail.password": "second-secret"}
    of_a_server = {
        "host": "localhost",
        "port": "1",
        "user": "bo",
        "password": "second-secret",
        "auth": "true",
        "auth.mechanisms": "LOGIN",
        "ssl.enable": "true",
        "ssl.trust": "localhost",
        "ssl.checkserveridentity": "false",
        "ssl.protocols": "TLSv1.3",
        "starttls.enable": "false",
        "starttls.required": "false",
        "connectiontimeout": "5000",
        "timeout": "5000",
    }
    for place, scheme in (source, "imap"), (destination, "smtp"):
        yield from works(place, general)
        for protocol in scheme, f"{scheme}s":
            spelled = {
                f"mail.{protocol}{key[4:]}" if key in MAIL_LOGIN else key: text
                for key, text in place.settings.items()
            }
            for name, text in of_a_server.items():
                given = {f"mail.{protocol}.{name}": text}
                yield Case(f"mail.<protocol>.{name}", replace(place, settings=spelled), given)
    yield from works(source, {"mail.store.protocol": "imaps"})
    yield from works(
        destination,
        {
            "mail.transport.protocol": "smtps",
            "mail.from": "cy@example.com",
            "mail.smtp.from": "bounces@example.com",
            "mail.smtp.localhost": "here",
            "mail.smtp.sendpartial": "false",
        },
    )
    tokens = {"mail.password": "", "mail.rierino.tokenUrl": URL, "mail.rierino.clientId": "app"}
    yield Case("mail.rierino.*", source, tokens)
    yield from refused(source, "onAck", "mail.imap.peek")
    yield from refused(source, "use IMAP", "mail.pop3.*")
    yield from refused(source, "ssl.enable", "mail.<protocol>.socketFactory.*")
    yield from refused(source, "auth.mechanisms", "mail.<protocol>.sasl.*")
    yield from refused(source, "name a relay as the host", "mail.<protocol>.proxy.*")
    yield from refused(source, "leave it out", "mail.mime.*", "mail.debug", "mail.*")


def file_systems():
    for place in both("file", {"uri": f"hdfs://{HOST}/a"}):
        yield from works(place, {"uri": f"hdfs://{HOST}/b"})
        yield Case("hdfs.<parameter>", place, {"hdfs.dfs.replication": "2"})
        yield Case("*-site.xml", place, {"hadoopConfDir": "conf"})
        yield from refused(place, "fsspec.protocol", "hdfs.fs.s3a.impl")
    for place in both("file", {"path": "/a"}):
        sftp = {"fsspec.protocol": "sftp", "fsspec.options": '{host:"127.0.0.1", port:1}'}
        yield from works(place, {"fsspec.protocol": "s3"})
        yield from works(place.having(sftp), {"fsspec.options": '{"host":"127.0.0.1"}'})
    yield from works(
        Place("destination", "file", {"path": "a", "format": "sequence"}),
        {
            "path.writer": "com.rierino.handler.util.helper.hdfs.DatePathWriter",
            "path.maxRows": "10000",
            "path.bufferSize": "1000",
            "path.blockSize": "100",
            "path.compression": "BLOCK",
            "path.asBytes": "false",
            "path.format": "yyyy/MM/dd/hh",
        },
    )


def keycloak():
    login = {"authServerUrl": URL, "realm": "a", "resource": "app", "credential.secret": "first"}
    others = {
        "authServerUrl": f"{URL}/auth/",
        "realm": "b",
        "resource": "other",
        "credential.secret": "second",
        "credential.username": "admin",
        "credential.provider": "secret",
        "config": '{"credentials": {"username": "admin"}}',
    }
    destination = Place("destination", "keycloak", login)
    borrowers = [
        Place("source", "http", {"url": URL}),
        Place("source", "odata", {"url": URL, "path": "A"}),
        Place("source", "mail", MAIL_LOGIN | {"mail.password": ""}),
        Place("destination", "kafka", {"servers": HOST, "saslMechanism": "OAUTHBEARER"}),
    ]
    prefixed = {f"keycloak.{name}": text for name, text in login.items()}
    borrowers = [place.having(prefixed) for place in borrowers]
    for place, prefix in (destination, ""), *((place, "keycloak.") for place in borrowers):
        yield from works(place, others, prefix)
        user = place.having({f"{prefix}credential.username": "admin"})
        yield from works(user, {"credential.password": "third"}, prefix)
    for place in borrowers:
        yield from works(place, {"keycloak.idToken": "true"})
    yield from works(destination, {"roles": "user"})
    yield from refused(destination, "keycloak.idToken", "idToken=true")


def camel():
    source, destination = both("camel", {"camelRoute": "file:a"})
    yield from works(source, {"camelRoute": "file:b"})
    yield from works(destination, {"camelRoute": "mock:out"})


def samza():
    def system(plugin=KAFKA_FACTORY):
        return GenericSystem("s", plugin).with_settings(servers=HOST)

    source, destination = (
        replace(place, stream="orders") for place in both("", system().to_config())
    )
    described = {
        "withSystemConfigs": system().with_settings(clientID="mine"),
        "withDefaultStreamConfigs": system().with_stream_defaults({"value.format": "json"}),
        "withDefaultStreamOffsetDefault": system().with_default_start("oldest"),
        "withOffsetDefault": system().input("orders").with_start("oldest"),
        "SimpleInputDescriptorProvider": system().input("orders", groupID="mine"),
        "toConfig": system().with_settings(servers=f"{HOST}1"),
    }
    yield from (Case(name, source, one.to_config()) for name, one in described.items())
    yield Case(
        "OutputDescriptorProvider", destination, system().output("orders", acks="one").to_config()
    )
    files = Place("source", "", GenericSystem("s", "builtin:file").to_config(), "orders")
    yield Case("factoryClassName", files, system().to_config())
    yield from works(destination, {"default.stream.replication.factor": "2"})
    yield from refused(source, "key.format", "samza.key.serde", "samza.msg.serde")


def geist():
    source = Place("source", "kafka", {"servers": HOST, "topics": "a"})
    destination = Place("destination", "kafka", {"servers": HOST, "topic": "a"})
    yield from works(source, {"topics": "b", "pollTimeoutMs": "3000"})
    yield from works(destination, {"topic": "b"})
    yield from works(source.having({"environments.prod.topics": "b"}), {"env": "prod"})
    yield from works(destination.having({"environments.prod.topic": "b"}), {"env": "prod"})
    for place in source, destination:
        yield from refused(place, "consumer.<property>", "properties", "KafkaProps")
        yield from refused(place, "create.partitions", "topicSpec", "CreateTopics")
    yield from refused(source, "groupID", "group.id")
    yield from refused(source, "dead-letter-queue", "dlq.*")
    yield from refused(source, "add a kafka destination", "sendToSource", "SendToSource")
    yield from refused(destination, "leave it out", "synchronous=false", "sink.config.synchronous")
    yield from refused(destination, "sdk.record.format", "message.payloadFromId")


def storm():
    source, destination = both("rocketmq", {"nameserver.address": HOST})
    source = source.having({"consumer.group": "a", "consumer.topic": "a"})
    connection = {
        "nameserver.address": f"{HOST}1",
        "nameserver.poll.interval": "10000",
        "brokerserver.heartbeat.interval": "10000",
    }
    consumer = {
        "consumer.group": "b",
        "consumer.topic": "b",
        "consumer.tag": "paid",
        "consumer.offset.reset.to": "earliest",
        "consumer.messages.orderly": "false",
        "consumer.offset.persist.interval": "1000",
        "consumer.callback.executor.threads": "2",
        "consumer.batch.size": "16",
        "consumer.batch.process.timeout": "10000",
    }
    producer = {"producer.group": "b", "producer.retry.times": "5", "producer.timeout": "1000"}
    yield from works(source, connection | consumer)
    by_time = source.having({"consumer.offset.reset.to": "timestamp"})
    yield from works(by_time, {"consumer.offset.from.timestamp": "20270102030405"})
    yield from refused(source, "consumer.group", "consumer.min.threads", "consumer.max.threads")
    yield from works(destination, connection | producer)
    word = "{{ .Payload.After.word }}"
    yield from (Case("TupleToMessageMapper", destination, {one: word}) for one in ("key", "body"))
    yield from (Case("TopicSelector", destination, {one: word}) for one in ("topic", "tag"))
    yield Case("withAsync", destination, {"async": "false"})


CASSANDRA = Place("destination", "cassandra", {"nodes": HOST, "keyspace": "a", "table": "a"})


def cassandra():
    login = {"auth.mechanism": "basic", "auth.basic.username": "a", "auth.basic.password": "first"}
    yield from works(CASSANDRA, {"nodes": f"{HOST},[::1]:1", "keyspace": "b", "table": "b"})
    yield Case("auth.mechanism", CASSANDRA, login)
    others = {"auth.basic.username": "b", "auth.basic.password": "second"}
    yield from works(CASSANDRA.having(login), others)


CASES = [
    (heading, case)
    for heading, cases in {
        "Shared CDC settings": shared_cdc_settings,
        "Kafka systems": kafka_systems,
        "Email": email,
        "File systems": file_systems,
        "Keycloak": keycloak,
        "Camel": camel,
        "Samza": samza,
        "Geist": geist,
        "Storm": storm,
        "cassandra": cassandra,
    }.items()
    for case in cases()
]
NO_SETTINGS = {  # each has a test of its own, below
    "Samza": [
        "systemName",
        "getSystemName",
        "getTransformer",
        "getExpander",
        "TransformingInputDescriptorProvider",
        "ExpandingInputDescriptorProvider",
    ],
    "Geist": ["@UniqueWithPrefix."],
    "cassandra": ["cassandra.table", "parsejsonpayload", "parsejsonkey"],
}


def test_the_tables_have_exactly_these_settings():
    others = {(heading, name) for heading, names in NO_SETTINGS.items() for name in names}
    assert all(VERDICTS[one].startswith("Work") for one in others)
    assert VERDICTS.keys() == {(heading, case.name) for heading, case in CASES} | others
    assert MANAGER_ROWS.keys() == MANAGERS.keys()


@pytest.mark.parametrize(
    ("heading", "case"), CASES, ids=[f"{heading}: {case.name}" for heading, case in CASES]
)
def test_a_setting_does_what_its_table_says(heading, case, tmp_path):
    verdict, place = VERDICTS[heading, case.name], case.place.having(case.settings)
    usual = case.place.outcome(tmp_path)
    if case.advice:
        assert verdict.startswith("Refused")
        assert case.advice in verdict.replace("`", "")
        assert case.advice in (place.refusal(tmp_path) or "accepted").partition(": ")[2]
    else:
        assert verdict.startswith("Work")
        assert place.outcome(tmp_path) != usual


@pytest.mark.parametrize("name", MANAGERS)
def test_a_manager_takes_its_own_settings(name, tmp_path):
    needed, own = MANAGERS[name]
    _, plugin, listed, _ = MANAGER_ROWS[name]
    place = manager(name, needed)
    assert place.resolve(tmp_path).plugin == f"builtin:{quoted(plugin)[0]}"
    assert quoted(listed) == list(own)
    for key, text in own.items():
        given = {PARAMETER + key.replace("<parameter>", "dfs.replication"): text}
        assert place.having(given).outcome(tmp_path) != place.outcome(tmp_path), key


@pytest.mark.parametrize("name", MANAGERS)
def test_a_manager_refuses_only_the_shared_settings_that_are_listed(name, tmp_path):
    place, cell = manager(name, MANAGERS[name][0]), MANAGER_ROWS[name][3]
    usual, found, listed = place.outcome(tmp_path), set(), set(quoted(cell))
    given = {f"{bare(key)}={text}": {key: text} for key in SHARED for text in SHARED[key]}
    if cell.startswith("all but"):
        listed = {label for label in given if label.partition("=")[0] not in listed}
    for label, settings in given.items():
        if message := place.having(settings).refusal(tmp_path):
            assert re.search(r'leave it out|must be \w+|(set|see|run|only where) "', message)
            found.add(label)
        else:
            assert place.having(settings).outcome(tmp_path) != usual, label
    assert found == listed


def test_an_unknown_name_for_mail_tokens_is_refused_with_the_known_ones(tmp_path):
    message = Place("source", "mail", MAIL_LOGIN | {"mail.rierino.x": "1"}).refusal(tmp_path)
    described = CONNECTORS["mail"].source.config_class.describe()
    advice = message.partition('"oauth.x"')[2]
    names = [name.removeprefix("oauth.") for name in described if name.startswith("oauth.")]
    assert names
    assert [name for name in names if name not in advice] == []


def test_a_descriptor_has_a_name_a_transformer_and_an_expander():
    def transformer(record):
        return record

    def expander(stream):
        return [stream.system.input(f"{stream.name}-{region}") for region in ("eu", "us")]

    system = GenericSystem("events", KAFKA_FACTORY, transformer, expander)
    assert (system.name, system.transformer, system.expander) == ("events", transformer, expander)
    parts = [part.connector() for part in system.input("orders").expanded()]
    assert [(part.system, part.stream, len(part.processors)) for part in parts] == [
        ("events", "orders-eu", 1),
        ("events", "orders-us", 1),
    ]


@pytest.mark.parametrize("name", ["groupID", "consumer.group.id"])
def test_a_unique_group_has_its_prefix_and_is_kept(name, tmp_path):
    settings = {"servers": HOST, "topics": "a", name: "@UniqueWithPrefix.mine"}
    source = Place("source", "kafka", settings).configure(tmp_path)
    first, second = (resolve_group(source.config.group, None, source.context) for _ in range(2))
    assert first == second
    assert first.startswith("mine.")


def test_metadata_names_a_cassandra_table(tmp_path):
    records = Batch.of([Record(b"1", metadata={"cassandra.table": "b"}), Record(b"2")])
    tables = CASSANDRA.configure(tmp_path)._by_table(records, [0, 1], {})
    assert {name: list(indexes) for name, indexes in tables} == {"b": [0], "a": [1]}


@pytest.mark.parametrize(("name", "part"), [("parsejsonpayload", "after"), ("parsejsonkey", "key")])
def test_a_removed_processor_of_conduit_parses_json(name, part):
    batch = Batch.of([Record(b"1", **{part: b'{"id":7}'})])
    (record,) = find(name).parse({}).process(batch).records
    assert getattr(record, part) == {"id": 7}
