"""Watched folders and rolling files, on each file system."""

from urllib.parse import urlsplit

from headrace.formats import opencdc
from tests.chaos.systems.base import Origin, Target, change_of
from tests.chaos.systems.local import as_lines
from tests.connectors.file import places
from tests.services.hdfs import Hdfs
from tests.services.s3 import S3
from tests.services.sftp import Sftp
from tests.support.host import destination, source


class Local:
    has_deletes = True

    def __init__(self, site):
        self.place = places.Local(site.disk if isinstance(self, Target) else site.folder)
        self.settings = self.place.location


class Remote(Local):
    def __init__(self, site):
        self.server = site.enter_context(self.service())
        self.place = self.place_kind(site.folder, self.server)
        port = urlsplit(self.server.address).port
        self.ports = f":{port}", f":{site.proxy(port)}"
        self.settings = {n: str(v).replace(*self.ports) for n, v in self.place.location.items()}


class OnHdfs(Remote):
    """The proxy is in front of the NameNode alone."""

    service, place_kind = Hdfs, places.OnHdfs


class OnS3(Remote):
    service, place_kind = S3, places.OnS3


class OnSftp(Remote):
    service, place_kind = Sftp, places.OnSftp

    def __init__(self, site):
        super().__init__(site)
        hosts = self.server.keys / "known_hosts"
        hosts.write_text(hosts.read_text().replace(*self.ports))


class Watched(Origin):
    _files = 0

    def connector(self):
        return source("file", **self.settings, format="opencdc")

    def put(self, changes):
        self.place.put(f"{self._files:06}.jsonl", as_lines(changes))
        self._files += 1


class Rolled(Target):
    def connector(self):
        """Files are rolled often, so that faults strike during rolls too."""
        return destination("file", **self.settings, **{"path.maxAge": "1s"})

    def changes(self):
        lines = b"".join(self.place.visible().values()).splitlines()
        return [change_of(opencdc.decode(line)) for line in lines]


CAMPAIGNS = {
    f"{direction}-{name}": type(name, (place, role), {})
    for name, place in {"folder": Local, "hdfs": OnHdfs, "s3": OnS3, "sftp": OnSftp}.items()
    for direction, role in {"from": Watched, "to": Rolled}.items()
}
