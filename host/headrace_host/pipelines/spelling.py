"""Samza's and Rierino's names for things, as ours."""

from collections.abc import Collection, Mapping

from headrace.client import Role
from headrace_host.pipelines.configuration import START

MANAGER = "consumer.manager"
BACKUP_SYSTEM, BACKUP_STREAM = "backup.system", "backup.stream"

_CLASSES: Mapping[str, tuple[str, Mapping[str, str]]] = {
    "KafkaSystemFactory": ("kafka", {}),
    "HdfsSystemFactory": ("file", {}),
    "ActionCDCManager": ("http", {}),
    "DebeziumCDCManager": ("debezium", {}),
    "EtcdCDCManager": ("etcd", {}),
    "HDFSCDCManager": ("file", {"emit": "changes"}),
    "MailCDCManager": ("mail", {}),
    "MongoCDCManager": ("mongo", {}),
    "NoopCDCManager": ("generator", {}),
    "OdataCDCManager": ("odata", {}),
    "RedisCDCManager": ("redis", {"mode": "keys"}),
}
_JAVA_PACKAGES = ("org.", "com.")
_SIDES: Mapping[str, Role] = {"consumer.": "source", "producer.": "destination"}
_OTHER_NAMES = {
    "kafka": {
        "bootstrap.servers": "servers",
        "consumer.bootstrap.servers": "servers",
        "producer.bootstrap.servers": "servers",
        "replication.factor": "create.replicationFactor",
    }
}
_OTHER_STARTS = ("resumeReset", "consumer.auto.offset.reset")
OTHER_STREAM_NAMES = {"postgres": ("table",), "kafka": ("topicPattern",)}
"""By plugin, the settings that would add to a connector's stream, or take its place."""
_BACKUP_NAMES = {"output.backupSystem": BACKUP_SYSTEM, "output.backupStream": BACKUP_STREAM}


def plugin_for(text: str) -> tuple[str, Mapping[str, str]]:
    """A plugin, and the settings that make it that class. Raises LookupError."""
    if not (text := text.strip()).startswith(_JAVA_PACKAGES):
        return text, {}
    if not (known := _CLASSES.get(text.rpartition(".")[2])):
        raise LookupError(f"no plugin stands for the class {text}; give a plugin's name instead")
    return f"builtin:{known[0]}", known[1]


def backup_name(key: str) -> str:
    return _BACKUP_NAMES.get(key.removeprefix("parameter."), key)


def rivals(name: str, plugin: str) -> Collection[str]:
    """The settings that decide the same thing, so that this one must undo them to count."""
    if name == START:
        return _OTHER_STARTS
    if plugin == "debezium" and "." in (bare := name.removeprefix("debezium.")):
        return bare, f"debezium.{bare}"
    return ()


def setting_name(key: str, plugin: str, role: Role, known: Collection[str]) -> str | None:
    """None if the key is for the other role. `known` are the plugin's settings in this one."""
    if key in known:
        return key
    key = backup_name(key.removeprefix("parameter."))
    if key in (BACKUP_SYSTEM, BACKUP_STREAM):
        return key if role == "destination" else None
    for prefix, side in _SIDES.items():
        if key.startswith(prefix):
            if side != role:
                return None
            if key.startswith(f"{MANAGER}.parameter."):
                key = key.removeprefix(f"{MANAGER}.parameter.")
            elif not any(name.startswith(prefix) for name in known):
                key = key.removeprefix(prefix)
    return _OTHER_NAMES.get(plugin, {}).get(key, key)
