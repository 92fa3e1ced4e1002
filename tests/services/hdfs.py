"""HDFS with one NameNode and one DataNode."""

import json
import shlex
import subprocess
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path

from hdfs_native import Client

from tests.services.base import Service, free_ports
from tests.services.java import jars, java, write_properties

VERSION = "3.5.0"
_SERVERS = "org.apache.hadoop.hdfs.server"


class Hdfs(Service):
    """Its address is a URI."""

    name = "hdfs"

    @staticmethod
    def install() -> Path:
        parts = "hadoop-hdfs", "hadoop-common", "hadoop-hdfs-client"
        return jars(*(f"org.apache.hadoop:{part}:{VERSION}" for part in parts))

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        rpc, self._http, data, data_rpc, data_http = (f"127.0.0.1:{p}" for p in free_ports(5))
        self.address = f"hdfs://{rpc}"
        for page in ("hdfs", "datanode", "static"):  # the jars have none, and it needs them
            (folder / "conf/webapps" / page).mkdir(parents=True)
        core = {"fs.defaultFS": self.address, "hadoop.tmp.dir": folder / "data"}
        hdfs = {
            "dfs.replication": 1,
            "dfs.heartbeat.interval": 1,
            "dfs.namenode.safemode.extension": 0,
            # With few blocks, one that a kill has left unfinished would keep it in safe mode.
            "dfs.namenode.safemode.threshold-pct": 0,
            "dfs.namenode.http-address": self._http,
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.datanode.address": data,
            "dfs.datanode.ipc.address": data_rpc,
            "dfs.datanode.http.address": data_http,
        }
        write_site(folder / "conf/core-site.xml", core)
        write_site(folder / "conf/hdfs-site.xml", hdfs)
        logging = {
            "log4j.rootLogger": "WARN,out",
            "log4j.appender.out": "org.apache.log4j.ConsoleAppender",
            "log4j.appender.out.layout": "org.apache.log4j.SimpleLayout",
        }
        write_properties(folder / "conf/log4j.properties", logging)
        *launch, classpath = java(self.install(), "256m", self.for_speed)
        launch.append(f"{folder}/conf:{classpath}")
        name_node = [*launch, f"{_SERVERS}.namenode.NameNode"]
        data_node = [*launch, f"{_SERVERS}.datanode.DataNode"]
        subprocess.run([*name_node, "-format", "-nonInteractive"], check=True, capture_output=True)
        return ["sh", "-c", f"{shlex.join(data_node)} & exec {shlex.join(name_node)}"]

    def is_ready(self) -> bool:
        query = f"http://{self._http}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(query, timeout=5) as reply:
            (state,) = json.load(reply)["beans"]
        return bool(state["NumLiveDataNodes"] and state["FSState"] == "Operational")

    def connect(self) -> Client:
        return Client(self.address)


def write_site(path: Path, properties: Mapping[str, object]) -> None:
    entry = "<property><name>{}</name><value>{}</value></property>"
    entries = "".join(entry.format(*pair) for pair in properties.items())
    path.write_text(f"<configuration>{entries}</configuration>")
