"""SeaweedFS as an S3 server, with one bucket."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.services.base import Service, free_ports, is_listening
from tests.services.packages import conda_forge

VERSION = "4.18"
KEY, SECRET, BUCKET = "tester", "correct-horse", "files"


class S3(Service):
    """Its address is the endpoint's URL."""

    name = "s3"

    @staticmethod
    def install() -> Path:
        return conda_forge("seaweedfs", VERSION)

    @property
    def options(self) -> dict[str, Any]:
        region = {"region_name": "us-east-1"}
        return {"endpoint_url": self.address, "key": KEY, "secret": SECRET, "client_kwargs": region}

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        parts = "master", "volume", "filer", "s3"
        names = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.address = f"http://127.0.0.1:{self._ports['s3.port']}"
        user = {
            "name": KEY,
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        options = {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 200,
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            **self._ports,
        }
        return [
            *("env", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1", self.install() / "weed"),
            *("server", "-filer", "-s3"),
            *(f"-{name}={value}" for name, value in options.items()),
        ]

    def is_ready(self) -> bool:
        if not is_listening(self._ports["s3.port"]):
            return False
        client = self.connect()
        with contextlib.suppress(FileExistsError):
            client.mkdir(BUCKET)
        for _ in range(2):  # the second write after a start takes many seconds
            client.pipe_file(f"{BUCKET}/ready", b"ready")
        return True

    def connect(self) -> Any:
        from s3fs import S3FileSystem  # slow to import, and most tests do without

        return S3FileSystem(**self.options, use_listings_cache=False, skip_instance_cache=True)

    def kill(self) -> None:
        super().kill()
        for port in getattr(self, "_ports", {}).values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()
