import re

import pytest

from headrace import Record
from headrace.client import PluginError
from tests.services.smtp import Smtp

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mail")]

ANN, BOB, CY = (f"{name}@example.test" for name in ("ann", "bob", "cy"))
TO_LIST = {"to": "", "toField": "to", "text": "Hello"}


def to(*recipients):
    return Record(b"", after={"to": list(recipients)})


def recipients(smtp):
    return [delivery.recipients for delivery in smtp.deliveries]


def test_envelope_and_lines(smtp, destination):
    settings = {
        "bcc": BOB,
        "mail.smtp.from": "bounces@example.test",
        "text": "{{ .Payload.After }}",
    }
    text = b"bare\nline feeds\rand\r\n.\r\nMAIL FROM:<x@example.test>\n.\n..end\n"
    assert destination(smtp, settings).write([Record(b"", after=text)]) == [""]
    (delivery,) = smtp.deliveries
    assert (delivery.sender, delivery.recipients) == ("bounces@example.test", [ANN, BOB])
    assert b"bob" not in delivery.data
    assert not re.search(rb"[\r\n]", delivery.data.replace(b"\r\n", b""))
    assert delivery.text.splitlines() == text.splitlines()


def test_refused_recipients(smtp, destination):
    running = destination(smtp, TO_LIST)
    smtp.replies[BOB] = ["550 5.1.1 No such user"] * 2
    partly, not_at_all, whole = running.write([to(ANN, BOB), to(BOB), to(CY)])
    assert f"{BOB} is refused: 550 5.1.1 No such user; the message went to 1 of 2" in partly
    assert "went to 0 of 1" in not_at_all
    assert (whole, recipients(smtp)) == ("", [[ANN], [CY]])


def test_all_or_nothing(smtp, destination):
    smtp.replies[BOB] = ["550 5.1.1 No such user"]
    running = destination(smtp, TO_LIST | {"mail.smtp.sendpartial": False})
    assert "went to 0 of 2" in running.write([to(ANN, BOB), to(CY)])[0]
    assert recipients(smtp) == [[CY]]


def test_a_retry_mails_nobody_twice(smtp, destination):
    running = destination(smtp, TO_LIST)
    smtp.replies[BOB] = ["450 4.2.0 Greylisted"] * 3
    assert running.write([to(CY), to(ANN, BOB), to(CY)]) == [""] * 3
    assert recipients(smtp) == [[CY], [ANN], [BOB], [CY]]

    smtp.deliveries.clear()
    smtp.most_recipients = 2
    assert running.write([to(ANN, BOB, CY)]) == [""]
    assert recipients(smtp) == [[ANN, BOB], [CY]]


def test_a_server_that_hangs_up_after_refusals_is_not_asked_about_them_again(smtp, destination):
    smtp.replies[ANN] = ["550 5.1.1 No such user"] * 2
    smtp.replies[BOB] = [None]
    running = destination(smtp, TO_LIST | {"mail.smtp.timeout": 1000})
    assert "went to 1 of 2" in running.write([to(ANN, BOB)])[0]
    assert (len(smtp.replies[ANN]), recipients(smtp)) == (1, [[BOB]])


def test_too_many_recipients_passes_for_a_recipient_but_not_for_a_message(smtp, destination):
    running = destination(smtp, TO_LIST)
    smtp.replies[BOB] = ["552 Too many recipients"]
    assert (running.write([to(ANN, BOB)]), recipients(smtp)) == ([""], [[ANN], [BOB]])
    smtp.replies["DATA"] = ["554 5.5.3 Too many recipients"]
    assert "refuses the message: 554" in running.write([to(ANN, BOB)])[0]


@pytest.mark.parametrize(
    ("settings", "reply", "words"),
    [
        (TO_LIST, "553 5.7.1 <shop@example.test>: Sender address rejected", "refuses the sender"),
        ({}, "554 5.7.1 Relay access denied", "none of the recipients.*Relay access denied"),
    ],
)
def test_a_refusal_that_every_record_would_get_stops(smtp, destination, settings, reply, words):
    smtp.replies[ANN] = [reply]
    with pytest.raises(PluginError, match=words) as raised:
        destination(smtp, settings).write([to(ANN)])
    assert raised.value.fatal


def test_outages_are_retried_and_a_silent_server_times_out(smtp, destination, caplog):
    smtp.replies["DATA"] = [None, "451 4.3.0 Later", "550 5.4.5 Daily quota exceeded"]
    running = destination(smtp, TO_LIST | {"mail.smtp.timeout": 1000})
    assert running.write([to(ANN), to(BOB)]) == ["", ""]
    assert recipients(smtp) == [[ANN], [BOB]]
    assert "timed out" in caplog.text


def test_a_refused_message_is_rejected_alone_and_a_refused_sender_stops(destination):
    with Smtp(data_size_limit=2000) as smtp:
        smtp.replies["DATA"] = ["554 5.7.1 Spam"]
        records = [Record(b"", after=text) for text in (b"buy", b"x" * 3000, b"fine")]
        running = destination(smtp)
        spam, large, fine = running.write(records)
        assert ("554 5.7.1 Spam" in spam, "552" in large, fine) == (True, True, "")
        assert len(smtp.deliveries) == 1
        smtp.replies["shop@example.test"] = ["553 5.7.1 Not your address"]
        with pytest.raises(PluginError, match="refuses the sender") as raised:
            running.write(records[2:])
        assert raised.value.fatal
