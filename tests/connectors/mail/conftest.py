import contextlib
from urllib.parse import parse_qs

import pytest

from headrace.testing import RunningDestination, RunningSource
from tests.services.dovecot import PASSWORD, Dovecot
from tests.services.smtp import Smtp
from tests.support.http import serving
from tests.support.plugins import as_text, builtin


class Mailbox(contextlib.ExitStack):
    """A new user's."""

    def __init__(self, dovecot, state_dir, storage):
        super().__init__()
        self.user = dovecot.new_user(storage)
        self.client = dovecot.connect(self.user)
        self.callback(self._disconnect)
        self._settings = {
            "mail.imap.host": "127.0.0.1",
            "mail.imap.port": dovecot.port,
            "mail.imap.user": self.user,
            "mail.imap.password": PASSWORD,
            "tls.caFile": dovecot.certificates.ca_file,
            "stateDir": state_dir,
        }

    def settings(self, more=()):
        return as_text(self._settings | dict(more))

    def source(self, more=(), position=None):
        source = RunningSource(builtin("mail"), self.settings(more))
        return self.enter_context(source).start(position)

    def add(self, *subjects, folder="INBOX"):
        for subject in subjects:
            self.client.append(folder, f"Subject: {subject}\r\n\r\nHello\r\n")

    def flags(self, folder="INBOX"):
        """By UID."""
        self.client.select_folder(folder, readonly=True)
        found = self.client.get_flags(self.client.search())
        return {uid: set(flags) - {rb"\Recent"} for uid, flags in found.items()}

    def _disconnect(self):
        with contextlib.suppress(OSError):
            self.client.shutdown()


@pytest.fixture(scope="session")
def dovecot():
    """Its `tokens` are those that are good, each with its user."""

    def introspect(method, path, headers, body):
        user = service.tokens.get(parse_qs(body.decode())["token"][0])
        return 200, {"active": True, "username": user} if user else {"active": False}

    service = Dovecot()
    service.tokens = {}
    with serving(introspect) as service.token_checker, service:
        yield service


@pytest.fixture
def mailbox(dovecot, tmp_path, request):
    with Mailbox(dovecot, tmp_path, getattr(request, "param", "mdbox")) as mailbox:
        yield mailbox


@pytest.fixture
def smtp():
    with Smtp() as server:
        yield server


@pytest.fixture
def destination():
    def start(server, more=()):
        settings = {
            "mail.smtp.host": "127.0.0.1",
            "mail.smtp.port": server.port,
            "mail.smtp.starttls.enable": False,
            "from": "shop@example.test",
            "to": "ann@example.test",
        }
        running = RunningDestination(builtin("mail"), as_text(settings | dict(more)))
        return stack.enter_context(running).start()

    with contextlib.ExitStack() as stack:
        yield start
