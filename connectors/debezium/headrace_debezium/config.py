"""The settings: a few of ours, and any of Debezium's."""

import re
from collections.abc import Mapping
from typing import ClassVar, Self

from headrace import Problems, setting
from headrace.cdc import ChangeConfig
from headrace.jvm import JvmConfig, Libraries

_BILL = "io.debezium:debezium-bom:3.8.0.Final"
_ALWAYS = (
    "io.debezium:debezium-embedded",
    "io.debezium:debezium-storage-file",
    "org.slf4j:slf4j-simple:1.7.36",
)
_ARTIFACTS = {"postgresql": "postgres", "db2as400": "ibmi", "cassandra": "cassandra-4"}
"""By package, where the names differ."""
_CAN_MARK = {"db2", "informix", "mariadb", "mysql", "oracle", "postgresql", "sqlserver"}
"""These have the snapshot modes `no_data` and `initial_only`."""

_OURS = ("debezium.", "jvm.", "sdk.", "dlq.", "offset.type", "offset.state", "connector.class")
_WITHOUT_A_DOT = ("name", "converters", "predicates", "transforms")
_REFUSED = {
    r"offset\.(storage|flush|commit).*": 'offsets are in the pipeline\'s position; see "commitMs"',
    r"(errors\.(max\.retries|retry\..*)|retriable\..*)": 'use "backoffSteps"',
    r"((key|value|header)\.)?converter(\..*)?": 'give the destination a "sdk.record.format"',
    r"record\.processing\..*|tasks\.max": "one task reads the changes, in order",
    r"schema\.history\.internal\.file\.filename": 'the file is in the private folder, "stateDir"',
    r"tombstones\.on\.delete=true": "a delete is one record",
    r"unavailable\.value\.placeholder": "a value that is not available is left out of the record",
}


class DebeziumConfig(ChangeConfig, JvmConfig):
    stream_setting: ClassVar = "table.include.list"
    start_settings: ClassVar = {"snapshot.mode": ("initial", "no_data")}
    aliases: ClassVar[Mapping[str, str]] = {
        **ChangeConfig.aliases,
        "debezium.connector.class": "connector.class",
    }

    connector_class: str = setting(
        "The Java class of Debezium's connector.", name="connector.class"
    )
    debezium: dict[str, str] = setting(
        "Any setting of that connector. The prefix may be left out.",
        secret_keys=r"(?i)password|secret|token|credential|jaas|connection\.string|\.url$|sslkey",
    )

    @classmethod
    def parse(cls, settings: Mapping[str, str]) -> Self:
        return super().parse({_with_prefix(name.strip()): text for name, text in settings.items()})

    @property
    def database(self) -> str:
        """The connector's package, as in `postgresql`; nothing for one that is not Debezium's."""
        match = re.fullmatch(r"io\.debezium\.connector\.(\w+)\..*", self.connector_class)
        return match[1] if match else ""

    @property
    def libraries(self) -> Libraries:
        own = f"io.debezium:debezium-connector-{_ARTIFACTS.get(self.database, self.database)}"
        return Libraries((own, *_ALWAYS) if self.database else _ALWAYS, _BILL)

    @property
    def marks_first(self) -> bool:
        """Whether the place in the stream is marked before the snapshot, and apart from it."""
        return self.database in _CAN_MARK and self._snapshot_mode in ("initial", "no_data")

    @property
    def takes_snapshot(self) -> bool:
        return self.marks_first and self._snapshot_mode == "initial"

    @property
    def _snapshot_mode(self) -> str:
        return self.debezium.get("snapshot.mode", "initial").lower()

    def check(self) -> Problems:
        yield from super().check()
        if not re.fullmatch(r"(\w+\.)+[\w$]+", self.connector_class, re.ASCII):
            example = "io.debezium.connector.mysql.MySqlConnector"
            yield "connector.class", f"must be the full name of a Java class, as in {example}"
        for name, text in self.debezium.items():
            for pattern, advice in _REFUSED.items():
                if re.fullmatch(f"(?:{pattern})(=.*)?", f"{name}={text.lower()}", re.DOTALL):
                    yield name, f"is not supported; {advice}"
        if not re.fullmatch(r"0*[1-9]\d*", self.debezium.get("heartbeat.interval.ms", "1")):
            yield "heartbeat.interval.ms", "must be more than 0: heartbeats move the position"
        if self.database == "mongodb":
            yield "connector.class", 'is not supported; use the plugin "mongo"'
        if self.resume_reset == "OLDEST":
            yield "resumeReset", 'cannot be OLDEST: Debezium begins now; see "snapshot.mode"'


def _with_prefix(name: str) -> str:
    bare = re.sub(r"^(manager\.)?parameter\.", "", name)
    is_passed_on = ("." in bare and not bare.startswith(_OURS)) or bare in _WITHOUT_A_DOT
    return f"debezium.{bare}" if is_passed_on else name
