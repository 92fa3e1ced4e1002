import contextlib
import json

from headrace.formats import opencdc
from headrace.values import as_fields
from tests.chaos.systems.base import Origin, Target, change_in, change_of
from tests.services.dovecot import PASSWORD, Dovecot
from tests.services.smtp import SmtpProcess
from tests.support.host import destination, source


def _reaching(site, server, scheme):
    return {
        f"mail.{scheme}.host": "127.0.0.1",
        f"mail.{scheme}.port": site.proxy(server.port),
        "tls.caFile": server.certificates.ca_file,
    }


class Inbox(Origin):
    batch = 20

    def __init__(self, site):
        self.server = site.enter_context(Dovecot())
        self._settings = _reaching(site, self.server, "imap")
        self._user, self._client = self.server.new_user(), None
        site.callback(self._hang_up)

    def connector(self):
        login = {"mail.imap.user": self._user, "mail.imap.password": PASSWORD}
        return source("mail", **self._settings, **login)

    def put(self, changes):
        messages = [f"Subject: x\r\n\r\n{json.dumps(change.row)}\r\n" for change in changes]
        try:
            self._client = self._client or self.server.connect(self._user)
            self._client.multiappend("INBOX", messages)
        except Exception:
            self._hang_up()
            raise

    def change_of(self, record):
        return change_in(json.loads(as_fields(record.after)["text"]))

    def _hang_up(self):
        if client := self._client:
            self._client = None
            with contextlib.suppress(OSError):
                client.shutdown()


class Relay(Target):
    has_deletes, batch = True, 10

    def __init__(self, site):
        self.server = site.enter_context(SmtpProcess())
        self._settings = _reaching(site, self.server, "smtp")

    def connector(self):
        parties = {"from": "shop@example.test", "to": "ann@example.test"}
        return destination("mail", **self._settings, **parties)

    def changes(self):
        return [change_of(opencdc.decode(text)) for text in self.server.texts()]


CAMPAIGNS = {"from-mail": Inbox, "to-mail": Relay}
