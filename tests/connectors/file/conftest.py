import pytest

from tests.connectors.file.places import Local, OnHdfs, OnS3, OnSftp
from tests.services.hdfs import Hdfs
from tests.services.s3 import S3
from tests.services.sftp import Sftp


def serve(kind):
    if existing := kind.existing():
        yield existing
    else:
        with kind() as service:
            yield service


@pytest.fixture(scope="session")
def hdfs():
    yield from serve(Hdfs)


@pytest.fixture(scope="session")
def s3():
    yield from serve(S3)


@pytest.fixture(scope="session")
def sftp():
    yield from serve(Sftp)


@pytest.fixture
def place(request, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    if (name := getattr(request, "param", "local")) == "local":
        made = Local(tmp_path)
    else:
        kind = {"hdfs": OnHdfs, "s3": OnS3, "sftp": OnSftp}[name]
        made = kind(tmp_path, request.getfixturevalue(name))
    with made:
        yield made
