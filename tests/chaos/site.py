"""What a campaign has to break: a small disk, and proxies in front of its servers."""

import contextlib
import errno
import itertools
import shutil
import subprocess

from tests.support.host import Workspace
from tests.support.wiretap import Wiretap

_DISK_MEGABYTES = 1024


class Site(Workspace):
    def __enter__(self):
        self.proxies = []
        self.disk = self.folder / "disk"
        """The one that fills up. It has the state folder, and so the connectors' own."""
        self.disk.mkdir()
        self._mount(f"size={_DISK_MEGABYTES}m")
        self.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        return self

    def proxy(self, port, **options):
        """Returns the port at which the connector is to look for this one."""
        self.proxies.append(self.enter_context(Wiretap(port, **options)))
        return self.proxies[-1].port

    @contextlib.contextmanager
    def full_disk(self):
        """Shrinking it to what it holds is quicker than filling it."""
        ballast = self.disk / "ballast"
        ballast.write_bytes(b"x")  # since a size of 0 means no limit
        for slack in itertools.count(step=256):
            with contextlib.suppress(subprocess.CalledProcessError):  # it has just grown
                self._mount(f"remount,size={shutil.disk_usage(self.disk).used // 1024 + slack}k")
                break
        try:
            with ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(4096))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        try:
            yield
        finally:
            self._mount(f"remount,size={_DISK_MEGABYTES}m")
            ballast.unlink()

    def _mount(self, options):
        command = ["mount", "-t", "tmpfs", "-o", options, "chaos", self.disk]
        subprocess.run(command, check=True, capture_output=True)
