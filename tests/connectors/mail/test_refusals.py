"""Servers that turn a client away: for good, or for now."""

import contextlib
import socketserver
import threading

import pytest

from headrace.client import PluginError
from headrace.testing import RunningSource
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mail")]

ANSWERS = {
    "CAPABILITY": "* CAPABILITY IMAP4rev1\r\n{} OK",
    "EXAMINE": "* 1 EXISTS\r\n* OK [UIDVALIDITY 1]\r\n{} OK [READ-ONLY]",
    "NOOP": "{} OK",
}


class Stubborn(socketserver.ThreadingTCPServer):
    """It has greetings in turn, and a `refusal` for any IMAP command that is about messages."""

    daemon_threads = True

    def __init__(self, *greetings, refusal=""):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.visits = self.server_address[1], 0
        self._greetings, self._refusal = greetings, refusal
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, address):
        greeting = self._greetings[min(self.visits, len(self._greetings) - 1)]
        self.visits += 1
        with contextlib.suppress(OSError), client.makefile() as lines:
            client.sendall(f"{greeting}\r\n".encode())
            for line in lines:
                tag, command, *_ = [*line.split(), ""]
                answer = ANSWERS.get(command, "{} " + self._refusal).format(tag)
                client.sendall(f"{answer} .\r\n".encode())


@pytest.fixture
def reading(tmp_path):
    def start(server):
        settings = {
            "mail.imap.host": "127.0.0.1",
            "mail.imap.port": server.port,
            "mail.imap.user": "ann",
            "mail.imap.password": "unused",
            "mail.imap.timeout": 200,
            "mail.imap.starttls.enable": False,
            "backoffSteps": 100,
            "stateDir": tmp_path,
        }
        return stack.enter_context(RunningSource(builtin("mail"), as_text(settings))).start()

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("greeting", "words"),
    [("554 5.7.1 No SMTP service here", "554 5.7.1"), ("* OK IMAP", "does not speak SMTP")],
)
def test_an_smtp_server_that_gives_no_session_stops(destination, greeting, words):
    with Stubborn(greeting) as server, pytest.raises(PluginError, match=words) as raised:
        destination(server)
    assert raised.value.fatal


@pytest.mark.parametrize("greeting", ["421 Busy", "554 Too many connections"])
def test_a_busy_smtp_server_is_tried_again(destination, greeting):
    with Stubborn(greeting, "554 Never") as server, pytest.raises(PluginError, match="Never"):
        destination(server)


@pytest.mark.parametrize(
    ("greeting", "refusal", "words"),
    [
        ("220 ESMTP", "", "does not speak IMAP"),
        ("* BYE Your address is blocked", "", "blocked.*for 2 seconds"),
        ("* PREAUTH Hello", "NO [NOPERM]", "NOPERM"),
        ("* PREAUTH Hello", "NO [CORRUPTION]", "CORRUPTION.*for 2 seconds"),
        ("* PREAUTH Hello", "BAD Unknown command", "Unknown command.*for 2 seconds"),
    ],
)
def test_an_imap_refusal_that_lasts_stops(reading, greeting, refusal, words):
    with (
        Stubborn(greeting, refusal=refusal) as server,
        pytest.raises(PluginError, match=words) as raised,
    ):
        reading(server).read(1)
    assert raised.value.fatal


def test_an_imap_server_that_says_it_is_away_is_waited_for(reading):
    greetings = [*["* PREAUTH Hello"] * 25, "220 ESMTP"]  # for longer than its patience
    with (
        Stubborn(*greetings, refusal="NO [UNAVAILABLE]") as server,
        pytest.raises(PluginError, match="does not speak IMAP"),
    ):
        reading(server).read(1)
