"""OpenSSH, serving only SFTP, to the user who started it."""

import contextlib
import getpass
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import psutil

from tests.services.base import Service, free_ports, is_listening
from tests.services.packages import debian


class Sftp(Service):
    """Its address is a URI and, after a `#`, the folder with `user_key` and `known_hosts`."""

    name = "sftp"

    @staticmethod
    def install() -> Path:
        if os.getuid() == 0 and not Path("/usr/sbin/sshd").exists():
            # With this file there, Debian's package starts no server of its own.
            Path("/etc/ssh").mkdir(exist_ok=True)
            Path("/etc/ssh/sshd_not_to_be_run").touch()
        return debian("openssh-server", "usr/sbin/sshd")

    @property
    def uri(self) -> str:
        return self.address.partition("#")[0]

    @property
    def keys(self) -> Path:
        return Path(self.address.partition("#")[2])

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        sshd = self.install()
        (self._port,) = free_ports(1)
        self.address = f"sftp://{getpass.getuser()}@127.0.0.1:{self._port}#{folder}"
        for key in ("host_key", "user_key"):
            generate = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(folder / key)]
            subprocess.run(generate, check=True)
        host_key = (folder / "host_key.pub").read_text()
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self._port} {host_key}")
        options = {
            "ListenAddress": f"127.0.0.1:{self._port}",
            "HostKey": folder / "host_key",
            "AuthorizedKeysFile": folder / "user_key.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "no",
            "PasswordAuthentication": "no",
            "DisableForwarding": "yes",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": "internal-sftp",
        }
        (folder / "config").write_text("".join(f"{k} {v}\n" for k, v in options.items()))
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        return [sshd, "-D", "-e", "-f", folder / "config"]

    def is_ready(self) -> bool:
        return is_listening(self._port)

    def kill(self) -> None:
        """Each connection has a process in a session of its own."""
        sessions = []
        if self.process and self.process.poll() is None:
            sessions = psutil.Process(self.process.pid).children(recursive=True)
        super().kill()
        for session in sessions:
            with contextlib.suppress(psutil.NoSuchProcess):
                session.kill()
