"""Logins, TLS, crashes, and an oplog that rolls over."""

import os

import pytest
from cryptography import x509

from headrace.client import PluginError
from headrace.testing import eventually, samples
from tests.services import Mongo
from tests.services.base import Certificates
from tests.support.mongo import Database, ids, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]


@pytest.fixture
def reader(own_db):
    """The settings of a user who may only read the database."""
    own_db.driver.command("createUser", "reader", pwd="p@ss:word", roles=["read"])
    login = {"auth.username": "reader", "auth.password": "p@ss:word", "auth.db": own_db.name}
    return {"uri": f"mongodb://{own_db.mongo.host}", **login}


@pytest.mark.parametrize("mechanism", ["", "SCRAM-SHA-1"])
def test_the_role_read_is_enough_for_the_source(own_db, reader, mechanism):
    own_db["t"].insert_one({"_id": 1})
    source = own_db.source("*", reader | {"auth.mechanism": mechanism})
    source.read(1)
    own_db["t"].update_one({}, {"$set": {"n": 1}})
    assert outline(source.read(1)) == [("update", 1, None, {"_id": 1, "n": 1})]


def test_a_lack_of_rights_rejects_no_record(own_db, reader):
    with pytest.raises(PluginError, match="not authorized"):
        own_db.destination(more=reader).write([samples.record({"id": 1})])


@pytest.mark.parametrize("role", ["source", "destination"])
def test_a_wrong_password_is_fatal_and_not_shown(own_db, reader, role):
    with pytest.raises(PluginError, match="Authentication failed") as caught:
        getattr(own_db, role)(more=reader | {"auth.password": "wrong-horse"})
    assert "wrong-horse" not in str(caught.value)


def test_tls_with_a_client_certificate_as_the_login(own_db, tmp_path):
    certificates, file = own_db.mongo.certificates, tmp_path / "client.pem"
    file.write_text(certificates.client_key + certificates.client_cert)
    subject = x509.load_pem_x509_certificate(certificates.client_cert.encode()).subject
    roles = [{"role": "readWrite", "db": own_db.name}]
    own_db.client["$external"].command("createUser", subject.rfc4514_string(), roles=roles)
    settings = {
        "uri": f"mongodb://{own_db.mongo.host}",
        "auth.mechanism": "MONGODB-X509",
        "auth.tls.caFile": certificates.ca_file,
        "auth.tls.certificateKeyFile": file,
    }
    assert own_db.destination(more=settings).write([samples.record({"id": 1})]) == [""]
    assert ids(own_db.source(more=settings).read(1)) == [1]


def test_a_server_that_is_not_trusted_is_refused(own_db, tmp_path):
    uri = own_db.mongo.address + "&serverSelectionTimeoutMS=300"
    with pytest.raises(PluginError, match="CERTIFICATE_VERIFY_FAILED"):
        own_db.source(more={"uri": uri, "auth.tls.caFile": Certificates(tmp_path).ca_file})


def test_the_server_is_killed_in_mid_stream(own_db):
    db = own_db
    db["t"].insert_many([{"_id": n} for n in range(3000)])
    source, destination = db.source(more={"batchSize": 2}), db.destination("copy")
    records = source.read(10)
    for total in (3000, 3001):
        db.mongo.kill()
        destination.send(records[-10:])
        db.mongo.start()
        if total > 3000:
            db["t"].insert_one({"_id": 3000})
        while len(records) < total:
            source.ack_through(source.last_position)
            records += source.read_for(0.05)
        assert not any(destination.answers(10))
    assert ids(records) == list(range(3001))
    assert db["copy"].count_documents({}) == 20


class Forgetful(Mongo):
    oplog_mb = 5


def roll_the_oplog(db):
    """Until its oldest entry is later than this call."""
    now, oplog = db.driver.command("ping")["operationTime"], db.client.local["oplog.rs"]

    def has_rolled():
        db["elsewhere"].replace_one({}, {"v": os.urandom(2**18)}, upsert=True)
        return oplog.find_one({}, {"ts": 1})["ts"] > now

    eventually(has_rolled, 60)


def test_an_oplog_that_rolls_over(tmp_path):
    with Forgetful() as mongo, Database(mongo, tmp_path) as db:
        db["t"].insert_one({"_id": 1})
        under_conduit = {"stateDir": tmp_path / "conduit"}
        ours, conduits = db.source(), db.source(more=under_conduit, packed=False)
        (stale,), (stored,) = ours.read(1), conduits.read(1)
        for source in (ours, conduits):
            source.ack_through(source.last_position)
        roll_the_oplog(db)
        ours.read_for(0.5)
        fresh, _ = ours.stop(), conduits.stop()
        db["t"].insert_one({"_id": 2})

        assert ids(db.source(position=fresh).read(1)) == [2]
        resumed = db.source(more=under_conduit, position=stored.position, packed=False)
        assert ids(resumed.read(1)) == [2]

        def afresh(name, **more):
            return {"stateDir": tmp_path / name, **more}

        source = db.streaming(more=afresh("fatal"), position=stale.position)
        with pytest.raises(PluginError, match=r"the oplog lacks the position.*onResumeFail"):
            source.read(1)
        oldest = db.streaming(more=afresh("oldest", resumeReset="OLDEST"))
        assert ids(oldest.read(1)) == [2]
        skipping = db.streaming(more=afresh("skip", onResumeFail="SKIP"), position=stale.position)
        assert ids(skipping.read(1)) == [2]
