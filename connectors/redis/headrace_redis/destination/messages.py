"""Records as messages for channels, and as entries of streams."""

from itertools import repeat

from headrace import Batch, Rows
from headrace.changes import with_fields
from headrace.record import Data
from headrace_redis.config import RedisDestinationConfig
from headrace_redis.destination.script import Script, pair_columns, pairs_of, reject_any
from headrace_redis.link import Command

_ADVICE = 'to write whole records, set "sdk.record.format" to opencdc/json'


def publish(config: RedisDestinationConfig, records: Batch) -> Script:
    channels = _targets(config, records)
    messages = config.record_format.encode(records)
    return Script(list(zip(repeat("PUBLISH"), channels, messages)), range(len(records)))


def append(config: RedisDestinationConfig, records: Batch) -> Script:
    streams = _targets(config, records)
    options = ("MAXLEN", "~", config.max_length, "*") if config.max_length else ("*",)
    head = repeat("XADD"), streams, *map(repeat, options)
    commands: list[Command]
    if config.format_name != "payload":
        commands = list(zip(*head, repeat("record"), config.record_format.encode(records)))
    elif columns := pair_columns(afters := with_fields(records).afters):
        commands = list(zip(*head, *columns, strict=False))
    else:
        entries = list(map(_entry, afters))
        reason = f"the payload has no field with a value, and an entry needs one; {_ADVICE}"
        reject_any({index: reason for index, entry in enumerate(entries) if not entry})
        commands = [("XADD", s, *options, *e) for s, e in zip(streams, entries, strict=True)]
    return Script(commands, range(len(records)))


def _entry(after: Data) -> list[str | bytes]:
    return ["payload", after] if isinstance(after, bytes) else pairs_of(after or {})


def _targets(config: RedisDestinationConfig, records: Batch) -> list[bytes]:
    assert config.key
    afters = records.afters
    if config.format_name == "payload" and not isinstance(afters, Rows) and None in afters:
        reason = f"the record has no payload; {_ADVICE}"
        reject_any({index: reason for index, after in enumerate(afters) if after is None})
    names = config.key.render_each_bytes(records)
    if not all(names):
        reject_any({i: '"redis.key" gives an empty name' for i, n in enumerate(names) if not n})
    return names
