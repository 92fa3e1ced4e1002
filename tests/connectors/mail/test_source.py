from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from headrace import Operation
from headrace.cdc.place import digest
from headrace.client import PluginError
from headrace.record import ERROR
from headrace.testing import eventually
from headrace.values import from_json
from tests.support import host
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mail")]

SEEN = {rb"\Seen"}


def subjects(records):
    return [record.after["subject"] for record in records]


def test_a_message_and_malformed_ones(mailbox):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.test>", "Grüße"
    message.set_content("Héllo")
    message.add_attachment(b"\0\xff", "application", "pdf", filename="ü.pdf")
    raw, folder = message.as_bytes().replace(b"\n", b"\r\n"), 'Entwürfe "&"'
    broken = [b"\xff\xfe no headers", b"Content-Type: multipart/mixed\r\n\r\n{5}\r\n) UID 9"]
    received = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)
    mailbox.client.create_folder(folder)
    mailbox.client.append(folder, raw, [r"\Flagged"], received)
    mailbox.client.multiappend(folder, broken)

    good, *others = mailbox.source({"folder": folder}).read(3)
    validity = mailbox.client.folder_status(folder)[b"UIDVALIDITY"]
    assert (good.operation, good.collection) == (Operation.CREATE, folder)
    assert good.key == {"folder": folder, "uidValidity": validity, "uid": 1}
    wanted = {"raw": raw, "subject": "Grüße", "text": "Héllo\r\n", "receivedAt": received}
    wanted |= {"flags": [r"\Flagged"], "from": [{"name": "Zoë", "address": "zoe@example.test"}]}
    assert good.after == good.after | wanted | good.key
    assert [(a["filename"], a["content"]) for a in good.after["attachments"]] == [
        ("ü.pdf", b"\0\xff")
    ]
    assert [record.after["raw"] for record in others] == broken
    assert all(record.after["defects"] for record in others)


def test_it_waits_with_idle_and_changes_no_flag(mailbox, dovecot):
    with Wiretap(dovecot.port) as tap:
        sent = []
        tap.on_request = sent.append
        plain = {"mail.imap.port": tap.port, "mail.imap.starttls.enable": False, "tls.caFile": ""}
        source = mailbox.source(plain)
        eventually(lambda: sent[-1] == b"idle IDLE\r\n")
        count = len(sent)
        assert not source.read_for(0.3)
        assert len(sent) == count
        mailbox.add("new")
        assert subjects(source.read(1)) == ["new"]
        source.stop()
    assert mailbox.flags() == {1: set()}


def test_polling_only_what_is_new(mailbox):
    mailbox.add("old")
    settings = {"idle": False, "pollMs": 20, "readExisting": False, "onAck": "delete"}
    source = mailbox.source(settings)
    mailbox.add("new")
    assert subjects(source.read(1)) == ["new"]
    source.stop()
    assert list(mailbox.flags()) == [1]


@pytest.mark.parametrize(
    ("action", "inbox", "done"),
    [
        ("seen", {1: SEEN, 2: SEEN, 3: set()}, 0),
        ("delete", {3: set()}, 0),
        ("move", {3: set()}, 2),
    ],
)
def test_nothing_changes_before_the_ack(mailbox, action, inbox, done):
    mailbox.client.create_folder("Done")
    mailbox.add("a", "b", "c")
    settings = {"onAck": action, "moveTo": "Done" * (action == "move"), "commitMs": 0}
    source = mailbox.source(settings)
    records = source.read(3)
    source.read_for(0.2)
    assert mailbox.flags() == {1: set(), 2: set(), 3: set()}
    source.ack_through(records[0].position)
    eventually(lambda: mailbox.flags().get(1) != set())
    source.kill()  # the host has stored the second position, but that ack is lost
    assert subjects(mailbox.source(settings, records[1].position).read(1)) == ["c"]
    assert mailbox.flags() == inbox
    assert len(mailbox.flags("Done")) == done


def test_a_new_on_ack_leaves_earlier_messages_and_others_deletions_alone(mailbox):
    mailbox.add("a")
    source = mailbox.source()
    source.read(1)
    position = source.stop()
    mailbox.client.select_folder("INBOX")
    mailbox.client.delete_messages([1])
    mailbox.add("b")
    source = mailbox.source({"onAck": "delete"}, position)
    source.read(1)
    source.stop()
    assert mailbox.flags() == {1: {rb"\Deleted"}}


def test_a_recreated_folder(mailbox):
    mailbox.client.create_folder("Orders")
    mailbox.add("a", "b", "c", folder="Orders")
    settings = {"folder": "Orders", "onAck": "seen"}
    source = mailbox.source(settings)
    old = source.read(3)
    source.kill()
    mailbox.client.delete_folder("Orders")
    mailbox.client.create_folder("Orders")
    mailbox.add("d", folder="Orders")

    with pytest.raises(PluginError, match=r"UIDVALIDITY was.*onResumeFail") as raised:
        mailbox.source(settings, old[-1].position).read(1)
    assert raised.value.fatal
    source = mailbox.source(settings | {"onResumeFail": "SKIP"}, old[-1].position)
    (new,) = source.read(1)
    assert (new.after["subject"], new.key["uid"]) == ("d", 1)
    assert new.key != old[0].key
    assert not source.read_for(0.3)
    assert mailbox.flags("Orders") == {1: set()}


def test_a_wide_gap_between_uids(mailbox, dovecot):
    mailbox.add("a")
    dovecot.doveadm("mailbox", "update", "-u", mailbox.user, "--min-next-uid", "100000", "INBOX")
    mailbox.add("b")
    assert [record.key["uid"] for record in mailbox.source().read(2)] == [1, 100_000]


@pytest.mark.parametrize("mailbox", ["maildir"], indirect=True)  # where it is gone at once
def test_a_message_that_is_expunged_while_it_is_read(mailbox, dovecot):
    def expunge(data):
        if b"BODY.PEEK" in data:
            mailbox.client.delete_messages([2])
            mailbox.client.expunge()

    mailbox.add("a", "b", "c")
    mailbox.client.select_folder("INBOX")
    with Wiretap(dovecot.port) as tap:
        tap.on_request = expunge
        plain = {"mail.imap.port": tap.port, "mail.imap.starttls.enable": False, "tls.caFile": ""}
        assert subjects(mailbox.source(plain).read(2)) == ["a", "c"]


def test_a_message_that_is_too_large_is_set_aside_and_never_deleted(mailbox):
    mailbox.add("a", "x" * 20_000, "c")
    settings = {"sdk.record.maxBytes": 30_000, "onAck": "delete"}
    source = mailbox.source(settings)
    assert subjects(source.read(1)) == ["a"]
    with pytest.raises(PluginError, match=r"message 2 has 20,020 bytes.*sdk\.record\.maxBytes"):
        source.read(1)
    source = mailbox.source(settings | {"onRecordFail": "DLQ"})
    _, large, _ = source.read(3)
    assert large.metadata[ERROR]
    assert large.after.startswith(b"Subject: xxx")
    source.stop()
    assert list(mailbox.flags()) == [2]
    mailbox.add("d")
    roomier = mailbox.source({"onAck": "delete"}, large.position)
    assert subjects(roomier.read(1)) == ["d"]
    assert list(mailbox.flags()) == [2, 4]


def test_a_message_whose_fields_outgrow_a_record_comes_raw(mailbox):
    raw = b"To: " + b"a," * 5000 + b"\r\n\r\n"
    mailbox.client.append("INBOX", raw)
    mailbox.add("next")
    swollen, following = mailbox.source({"sdk.record.maxBytes": 30_000}).read(2)
    assert (swollen.after["raw"], swollen.after["defects"]) == (raw, ["TooLargeToParse"])
    assert subjects([swollen, following]) == [None, "next"]


def test_an_on_ack_that_is_forbidden_stops(mailbox, dovecot):
    mailbox.client.create_folder("Done")
    dovecot.doveadm("acl", "set", "-u", mailbox.user, "Done", "owner", "lookup", "read")
    mailbox.add("a")
    source = mailbox.source({"onAck": "move", "moveTo": "Done", "commitMs": 0})
    (record,) = source.read(1)
    source.ack_through(record.position)
    with pytest.raises(PluginError, match=r'"onAck" asks.*NOPERM') as raised:
        source.read(1)
    assert (raised.value.fatal, list(mailbox.flags())) == (True, [1])


def test_a_dropped_connection_and_a_restarted_server(mailbox, dovecot):
    source = mailbox.source()
    for number, fault in enumerate(
        [lambda: dovecot.doveadm("kick", mailbox.user), dovecot.restart]
    ):
        fault()
        mailbox.client = dovecot.connect(mailbox.user)
        mailbox.add(number)
        (record,) = source.read(1)
        assert record.after["subject"] == str(number)
        source.ack_through(record.position)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"folder": "Nope"}, 'folder "Nope" cannot be used'),
        ({"onAck": "move", "moveTo": "Nope"}, 'folder "Nope" cannot be used'),
    ],
)
def test_a_missing_folder(mailbox, settings, words):
    with pytest.raises(PluginError, match=words) as raised:
        mailbox.source(settings)
    assert raised.value.fatal


def test_stored_position(mailbox, dovecot):
    mailbox.add("a", "b", "c")
    dovecot.doveadm("mailbox", "update", "-u", mailbox.user, "--uid-validity", "77", "INBOX")
    origin = digest(f"127.0.0.1\n{mailbox.user}\nINBOX")
    position = f"cdc1:{origin}:fa14b27e5f09:c:77:2:1:33554432:1".encode()
    assert subjects(mailbox.source({"onAck": "seen"}, position).read(1)) == ["c"]
    mailbox.client = dovecot.connect(mailbox.user)
    assert mailbox.flags() == {1: set(), 2: SEEN, 3: set()}
    with pytest.raises(PluginError, match="gone back to before the UID 9"):
        mailbox.source({}, position.replace(b":77:2:", b":77:9:")).read(1)
    mailbox.client.create_folder("Other")
    with pytest.raises(PluginError, match="another server or object"):
        mailbox.source({"folder": "Other"}, position)


def test_a_pipeline_that_is_killed_deletes_only_what_it_has_written(mailbox, workspace):
    def written():
        lines = out.read_bytes().split(b"\n")[:-1] if out.exists() else []
        return {from_json(line)["uid"] for line in lines}

    everything, out = set(range(1, 301)), workspace.folder / "out"
    mailbox.client.multiappend("INBOX", [b"Subject: x\r\n\r\n"] * len(everything))
    source = mailbox.settings({"onAck": "delete", "commitMs": 0, "sdk.batch.size": 10})
    slowly = {"sdk.record.format": "payload", "sdk.rate.perSecond": 300, "sdk.rate.burst": 10}
    workspace.write(
        host.pipeline(
            host.source("builtin:mail", **source),
            host.destination("builtin:file", path=out, **slowly),
        )
    )
    running = workspace.start()
    eventually(lambda: len(mailbox.flags()) < len(everything))
    plugins = running.plugins()
    running.end()
    eventually(lambda: all(map(host.is_gone, plugins)))
    assert written() | set(mailbox.flags()) == everything
    workspace.run("--until-idle=0.2")
    assert (written(), mailbox.flags()) == (everything, {})
