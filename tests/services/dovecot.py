"""Dovecot, with a plain IMAP listener that offers STARTTLS, and a TLS one. It needs root.

Any name logs in with the one password, or with a token, and has a mailbox of its own.
"""

import secrets
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from imapclient import IMAPClient

from tests.services.base import Certificates, Service, free_ports
from tests.services.packages import debian

PASSWORD = "correct-horse"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl_cert = <{certificate}
ssl_key = <{certificate}
mail_location = %d:~/mail
mail_fsync = never
mail_plugins = acl
plugin {{
  acl = vfile
}}
mail_max_userip_connections = 100
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2.conf
}}
passdb {{
  driver = static
  mechanisms = plain login
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/homes/%u allow_all_users=yes
}}
"""
_OAUTH = """
introspection_mode = post
introspection_url = {url}
username_attribute = username
active_attribute = active
active_value = true
"""


class Dovecot(Service):
    name = "dovecot"
    token_checker = ""
    """The address that says whose a token is. Set it before the start."""

    @staticmethod
    def install() -> Path:
        debian("dovecot-imapd", "usr/lib/dovecot/imap")
        return Path("/usr/sbin/dovecot")

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        self.port, self.tls_port, closed = free_ports(3)
        self.address = f"127.0.0.1:{self.port}"
        self.certificates = Certificates(folder)
        (folder / "oauth2.conf").write_text(
            _OAUTH.format(url=self.token_checker or f"http://127.0.0.1:{closed}")
        )
        homes, self._config = folder / "homes", folder / "dovecot.conf"
        homes.mkdir()
        shutil.chown(homes, "nobody", "nogroup")
        folder.chmod(0o755)
        ports = {"port": self.port, "tls_port": self.tls_port}
        certificate = self.certificates.server_file
        self._config.write_text(
            _CONFIG.format(folder=folder, certificate=certificate, password=PASSWORD, **ports)
        )
        return [self.install(), "-F", "-c", self._config]

    def is_ready(self) -> bool:
        with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
            return connection.recv(100).startswith(b"* OK")

    def connect(self, user: str) -> IMAPClient:
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=60)
        client.login(user, PASSWORD)
        return client

    def new_user(self, storage: str = "mdbox") -> str:
        """The domain picks the format of the mailbox."""
        return f"user{secrets.token_hex(6)}@{storage}"

    def doveadm(self, *arguments: str) -> None:
        subprocess.run(["doveadm", "-c", self._config, *arguments], check=True)
