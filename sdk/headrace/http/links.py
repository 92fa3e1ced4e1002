"""Links as positions hold them: without credentials, since positions travel with the records."""

import re
import secrets
import threading
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from headrace.cdc import HistoryGone
from headrace.folder import Note
from headrace.http.client import Client
from headrace.http.urls import with_values
from headrace.secrets import mask

_OWN, _KEPT = "~own~", "~kept~"
_CREDENTIAL = re.compile(
    r"token|secret|passw|credential|signature|session|jwt|auth(?!or(?!i))"
    r"|(api|access|subscription).?key|^(sig|key|code)$",
    re.IGNORECASE,
)
_PAGING = re.compile(r"pag|skip|delta|next|continu|cursor|sync|resum", re.IGNORECASE)
# A shorter value could be in a link by chance, and must not change with the login.
_SHORTEST_OWN = 8
_MOST_KEPT = 1000


class Links:
    """The client's own credentials are named, and filled in afresh. Others go to the folder."""

    def __init__(self, folder: Path) -> None:
        self._note, self._lock = Note(folder, "links"), threading.Lock()
        self._confirmed = b""

    @cached_property
    def _kept(self) -> dict[str, str]:
        """By stand-in. The one that was last used is last."""
        match self._note.load():
            case {"version": 1, "values": dict() as values}:
                return values
        return {}

    def store(self, link: str, client: Client) -> str:
        own = {text: _OWN + quote(role, safe="") for role, text in client.credentials().items()}

        def stand_in(name: str, spelled: str) -> str:
            if (value := unquote(spelled)) in own and len(value) >= _SHORTEST_OWN:
                return own[value]
            is_credential = _CREDENTIAL.search(name) and not _PAGING.search(name)
            # What looks like a stand-in must come back as it is, too.
            is_set_aside = is_credential or mask(value) != value or value.startswith((_OWN, _KEPT))
            return self._keep(spelled) if value and is_set_aside else spelled

        return with_values(client.without_params(link), stand_in)

    def restore(self, stored: str, client: Client) -> str:
        """Raises HistoryGone if a value is no longer known."""
        if _OWN not in stored and _KEPT not in stored:
            return stored

        def original(name: str, value: str) -> str:
            try:
                if value.startswith(_OWN) and client.is_home(stored):
                    return quote(client.credentials()[unquote(value.removeprefix(_OWN))], safe="")
                return self._kept[value] if value.startswith(_KEPT) else value
            except KeyError:
                where = "the settings" if value.startswith(_OWN) else "the private folder"
                raise HistoryGone(f"a link needs a credential that is gone from {where}") from None

        return with_values(stored, original)

    def confirm(self, token: bytes) -> None:
        """What this token needs stays, however many links follow."""
        self._confirmed = token

    def _keep(self, value: str) -> str:
        with self._lock:
            known = next((mark for mark, kept in self._kept.items() if kept == value), None)
            mark = known or _KEPT + secrets.token_hex(8)
            entries = [*(entry for entry in self._kept.items() if entry[0] != mark), (mark, value)]
            needed = [e for e in entries[:-_MOST_KEPT] if e[0].encode() in self._confirmed]
            values = dict(needed + entries[-_MOST_KEPT:])
            if not known:
                self._note.save({"version": 1, "values": values})
            self._kept = values
            return mark
