"""What is particular to each remote file system: logins, outages, and open files."""

import json
import socket
import subprocess
import sys
import time

import pytest

from headrace.client import PluginError
from headrace.testing import eventually
from tests.connectors.file.places import OnSftp, on, records_of, slow
from tests.services.hdfs import write_site
from tests.services.s3 import KEY, SECRET
from tests.services.sftp import Sftp

PAYLOAD = {"sdk.record.format": "payload"}
HOLDS_A_FILE_OPEN = """
import sys, hdfs_native
options = hdfs_native.WriteOptions()
options.block_size = 2**20
file = hdfs_native.Client(sys.argv[1]).create(sys.argv[2], options)
file.write(b"".join(b"%099d\\n" % n for n in range(int(sys.argv[3]))))
file.hsync()
print(flush=True)
sys.stdin.read()
file.close()
"""


@on("hdfs")
@pytest.mark.parametrize(("end", "count"), [("closes", 3), ("is killed", 3), ("closes", 15_000)])
def test_a_file_that_a_writer_holds_open_is_read_only_afterwards(place, end, count):
    path = f"{place.root}/open"
    command = [sys.executable, "-c", HOLDS_A_FILE_OPEN, place.server.address, path, str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        place.put("closed", b"other\n")
        source = place.source()
        assert [record.after for record in source.read(1) + source.read_for(0.5)] == [b"other"]
        if end == "is killed":
            writer.kill()
            eventually(lambda: place.client.recover_lease(path) or time.sleep(1))  # as HDFS will
    assert [int(record.after) for record in source.read(count)] == list(range(count))


@on("hdfs")
def test_site_files_and_properties_reach_the_hdfs_client(place):
    write_site(place.scratch / "core-site.xml", {"fs.defaultFS": "hdfs://cluster"})
    write_site(place.scratch / "hdfs-site.xml", {"dfs.ha.namenodes.cluster": "one"})
    place.put("a", b"1\n")
    place.location = {
        "fsspec.protocol": "hdfs",
        "path": place.root,
        "hadoopConfDir": place.scratch,
        "hdfs.dfs.namenode.rpc-address.cluster.one": place.server.address.removeprefix("hdfs://"),
    }
    assert place.source().read(1)[0].after == b"1"
    writer = place.destination(**{"hdfs.dfs.blocksize": "2m"})
    writer.write(records_of(b"2"))
    writer.stop()
    (name,) = set(place.visible()) - {"a"}
    assert place.client.get_file_info(f"{place.root}/{name}").blocksize == 2**21


@on("hdfs")
def test_a_folder_that_is_not_ours_stops_the_pipeline(place, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "stranger")
    with pytest.raises(PluginError, match="Permission denied: user=stranger"):
        place.destination().write(records_of(b"1"))


@on("s3")
def test_s3_takes_hadoops_properties(place):
    site = {"fs.s3a.endpoint": place.server.address, "fs.s3a.access.key": KEY, "io.other": 1}
    write_site(place.scratch / "core-site.xml", site | {"fs.s3a.endpoint.region": "us-east-1"})
    place.put("in/a.txt", b"1\n")
    place.location = {
        "uri": f"s3a://{place.root}",
        "path": "*/a.txt",
        "hadoopConfDir": place.scratch,
        "hdfs.fs.s3a.secret.key": SECRET,
        "hdfs.fs.s3a.path.style.access": "true",
    }
    assert place.source().read(1)[0].after == b"1"


@on("s3")
def test_a_wrong_secret_or_bucket_stops_the_pipeline(place):
    wrong = json.dumps(place.server.options | {"secret": "wrong-horse"})
    with pytest.raises(PluginError, match="signature") as refusal:
        place.source(**{"fsspec.options": wrong})
    assert "wrong-horse" not in str(refusal.value)
    with pytest.raises(PluginError, match='the bucket "missing" does not exist'):
        place.destination(uri="s3://missing/x")


@on("sftp")
def test_only_a_known_host_is_trusted(place):
    name = (place.server.keys / "known_hosts").read_text().split()[0]
    another_key = (place.server.keys / "user_key.pub").read_text()
    for known, complaint in (("", "is not a known host"), (f"{name} {another_key}", "another key")):
        (place.scratch / "hosts").write_text(known)
        with pytest.raises(PluginError, match=complaint):
            place.source(knownHosts=place.scratch / "hosts")


@on("sftp")
def test_the_login_can_be_all_in_the_options_and_a_wrong_one_stops(place):
    user, _, port = place.server.uri.removeprefix("sftp://").replace("@", ":").split(":")
    login = f'{{host:"127.0.0.1", port:{port}, username:"{user}", key_filename:"%s"}}'
    place.put("a", b"1\n")
    place.location |= {"uri": "", "fsspec.protocol": "sftp", "path": place.root / "a"}
    source = place.source(**{"fsspec.options": login % (place.server.keys / "user_key")})
    assert source.read(1)[0].after == b"1"
    with pytest.raises(PluginError, match="refuses the login"):
        place.destination(**{"fsspec.options": login % (place.server.keys / "host_key")})


@slow
def test_an_outage_is_waited_out(tmp_path):
    with Sftp() as server, OnSftp(tmp_path, server) as place:
        writer, source = place.destination(**PAYLOAD), place.source()
        writer.write(records_of(b"1"))
        server.kill()
        writer.send(records_of(b"2"))
        server.start()
        assert writer.answers(1) == [""]
        writer.stop()
        assert [record.after for record in source.read(2)] == [b"1", b"2"]


@slow
@pytest.mark.parametrize("protocol", ["hdfs", "s3", "sftp"])
def test_a_silent_server_is_an_outage_and_holds_no_call_for_ever(place, protocol):
    (place.scratch / "hosts").touch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        s3 = {"endpoint_url": f"http://{host}", "key": KEY, "secret": SECRET}
        place.location = {
            "hdfs": {"uri": f"hdfs://{host}/in"},
            "s3": {"uri": "s3://in", "fsspec.options": json.dumps(s3)},
            "sftp": {"uri": f"sftp://{host}/in", "knownHosts": place.scratch / "hosts"},
        }[protocol]
        with pytest.raises(PluginError, match="forbids another attempt"):
            place.source(timeout="300ms", disableReconnect=True)


@slow
def test_any_other_file_system_of_fsspec_works(place):
    options = {"path": str(place.root), "target_protocol": "file"}
    place.location = {"fsspec.protocol": "dir", "fsspec.options": json.dumps(options), "path": "x"}
    writer = place.destination(**PAYLOAD, **{"path.maxRows": 2})
    writer.write(records_of(b"1"))
    writer.write(records_of(b"2", b"3"))
    writer.stop()
    assert list(place.visible().values()) == [b"1\n2\n", b"3\n"]
    assert [record.after for record in place.source().read(3)] == [b"1", b"2", b"3"]
    with pytest.raises(PluginError, match="no check of its host key"):
        place.source(**{"fsspec.options": '{"target_protocol": "ssh"}'})
    with pytest.raises(PluginError, match="Protocol not known"):
        place.source(**{"fsspec.protocol": "nonesuch"})
