"""With a random workload, and host, plugins and servers killed, a copy ends as its source."""

import contextlib
import random
import time
import uuid

import psycopg
import pymongo.errors
import pytest

from headrace.testing import eventually
from tests.services.cassandra import new_keyspace
from tests.support.host import destination, pipeline, source
from tests.support.kafka import QUICK_SESSION, new_group
from tests.support.postgres import Database
from tests.support.workload import (
    WRITING,
    await_progress,
    first_rows,
    random_field,
    random_key,
    strike,
    workload,
)

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers"), pytest.mark.timeout(400)]

FIELDS = ("n", "v", "large")
READING = {"sdk.batch.size": 100, "backoffSteps": 200, "commitMs": 100}


def as_rows(documents, key="id"):
    """Absent and null count as the same, since a table has no other way to show absence."""
    return {d[key]: tuple(d.get(field) for field in FIELDS) for d in documents}


class PostgresTable:
    errors = psycopg.Error

    def __init__(self, request, stack):
        self.server = request.getfixturevalue("own_postgres")
        self.db = stack.enter_context(Database(self.server, None))
        self.db("CREATE TABLE t (id bigint PRIMARY KEY, n bigint, v text, large text)")
        self._writers = []

    def source(self):
        own = {"url": self.db.url, "tables": "t", "logrepl.slotName": self.db.slot}
        return source("postgres", **own, **READING)

    def destination(self):
        return destination("postgres", url=self.db.url, **WRITING)

    def fill(self, rows):
        with self.db.connect().cursor().copy("COPY t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(list(row.values()))

    def change(self, chance):
        """One statement, in one of three transactions that overlap."""
        self._writers = [writer for writer in self._writers if not writer.broken]
        while len(self._writers) < 3:
            self._writers.append(self.db.connect())
            self._writers[-1].execute("SET lock_timeout = 1; BEGIN")
        writer, key, (name, value) = (
            chance.choice(self._writers),
            random_key(chance),
            random_field(chance),
        )
        statement, *values = chance.choice(
            [
                (f"INSERT INTO t (id, {name}) VALUES (%s, %s) ON CONFLICT DO NOTHING", key, value),
                *[(f"UPDATE t SET {name} = %s WHERE id = %s", value, key)] * 3,
                ("UPDATE t SET id = %s WHERE id = %s", random_key(chance), key),
                ("DELETE FROM t WHERE id = %s", key),
                *[("COMMIT; BEGIN",)] * 2,
            ]
        )
        try:
            writer.execute(statement, values or None)
        except psycopg.errors.LockNotAvailable, psycopg.errors.UniqueViolation:
            writer.execute("ROLLBACK; SET lock_timeout = 1; COMMIT; BEGIN")

    def finish(self):
        for writer in self._writers:
            writer.close()

    def rows(self):
        with self.server.connect(self.db.url) as connection:
            return {key: tuple(rest) for key, *rest in connection.execute("SELECT * FROM t")}


class MongoCollection:
    errors = pymongo.errors.PyMongoError

    def __init__(self, request, stack):
        self.server = request.getfixturevalue("own_mongo")
        self.client = stack.enter_context(self.server.connect())
        self.collection = self.client[f"test_{uuid.uuid4().hex[:12]}"].create_collection("t")
        self.settings = {"uri": self.server.address, "database": self.collection.database.name}

    def source(self):
        return source("mongo", **self.settings, collection="t", **READING)

    def destination(self):
        return destination("mongo", **self.settings, **WRITING)

    def fill(self, rows):
        self.collection.insert_many({"_id": row.pop("id"), **row} for row in rows)

    def change(self, chance):
        if chance.random() < 0.8:
            return self._change(chance, None)
        with self.client.start_session() as session, session.start_transaction():
            self._change(chance, session)
            self.collection.database.other.insert_one({})  # commits first, though it began later
            return self._change(chance, session)

    def _change(self, chance, session):
        match, (name, value) = {"_id": random_key(chance)}, random_field(chance)
        method, *arguments = chance.choice(
            [
                (self.collection.update_one, {"$set": {name: value}}, True),
                (self.collection.update_one, {"$unset": {name: ""}}),
                (self.collection.replace_one, {name: value}, True),
                (self.collection.delete_one,),
            ]
        )
        method(match, *arguments, session=session)

    def finish(self):
        pass

    def rows(self):
        with self.server.connect() as client:  # a server that has just started may refuse the old
            documents = list(client[self.collection.database.name].t.find())
        return as_rows(documents, "id" if documents and "id" in documents[0] else "_id")


class CassandraTable:
    def __init__(self, request, stack):
        self.server = request.getfixturevalue("own_cassandra")
        with self._session() as session:
            self.keyspace = new_keyspace(session)
            session.execute("CREATE TABLE t (id bigint PRIMARY KEY, n bigint, v text, large text)")

    def destination(self):
        own = {**self.server.settings, "keyspace": self.keyspace, "columns._id": "id"}
        return destination("cassandra", **own, **WRITING)

    def rows(self):
        with self._session() as session:
            return as_rows(session.execute(f"SELECT * FROM {self.keyspace}.t"))

    @contextlib.contextmanager
    def _session(self):
        session = self.server.connect()
        yield session
        session.cluster.shutdown()


@pytest.mark.parametrize(
    ("seed", "origin_kind", "copy_kind", "through_kafka"),
    [
        pytest.param(1, PostgresTable, CassandraTable, False, id="postgres-cassandra"),
        pytest.param(2, PostgresTable, MongoCollection, False, id="postgres-mongo"),
        pytest.param(3, MongoCollection, MongoCollection, False, id="mongo-mongo"),
        pytest.param(4, MongoCollection, CassandraTable, False, id="mongo-cassandra"),
        pytest.param(5, PostgresTable, PostgresTable, True, id="postgres-kafka-postgres"),
    ],
)
def test_the_copy_ends_equal(request, workspace, seed, origin_kind, copy_kind, through_kafka):
    chance = random.Random(seed)
    with contextlib.ExitStack() as stack:
        origin, copy = origin_kind(request, stack), copy_kind(request, stack)
        origin.fill(first_rows(chance))
        first = origin.rows()
        pipelines, other_server = [pipeline(origin.source(), copy.destination())], copy.server
        if through_kafka:
            other_server = request.getfixturevalue("own_kafka")
            topic, servers = other_server.new_topic(3), other_server.address
            group = {"groupID": new_group(), "readFromBeginning": True, "value.format": "opencdc"}
            reader = source(
                "kafka", "topic", servers=servers, topics=topic, **group, **QUICK_SESSION
            )
            writer = destination("kafka", servers=servers, topic=topic, **WRITING)
            pipelines = [
                pipeline(origin.source(), writer),
                pipeline(reader, copy.destination(), id="on"),
            ]
        workspace.write(*pipelines)
        host, phases = workspace.start(), set()
        eventually(lambda: "running" in host.log)
        victims = ["host", "plugin", "plugin", origin.server]
        with workload(origin, seed):
            for phase in (b":s:", b":c:"):
                for victim in chance.sample(victims, len(victims)):
                    await_progress(workspace, in_stream=phase == b":c:")
                    phases.add(b":s:" in workspace.position())
                    host = strike(victim, host, workspace, chance)
                victims += [other_server] * (other_server is not origin.server)
        assert phases == {True, False}
        wanted = origin.rows()
        assert len(wanted.items() - first.items()) > 100
        with contextlib.suppress(AssertionError):
            eventually(
                lambda: time.sleep(0.5) or host.poll() is not None or copy.rows() == wanted, 90
            )
        assert host.poll() is None, host.log
        found = copy.rows()
        assert [key for key in {*found, *wanted} if found.get(key) != wanted.get(key)] == []
        host.end()
