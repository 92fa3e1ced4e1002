"""A plugin that does as its settings say, for faults that no real system produces on demand.

Both sides append what happens to them to the file `journal`, one JSON array a line.
"""

import json
import logging
import os
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import headrace
from headrace import Record, Secret, setting

print("printed while importing")


class Common(headrace.Config):
    journal: Path = setting("Where events go.")
    password: Secret = setting("Turns up in the log and in errors.", default=Secret(""))
    open_retries: int = setting("How often `open` raises Retry.", default=0)
    fault: str = setting("retry, fatal, crash, empty, exit, block, leak or tick.", default="")
    fault_at: int = setting("The id at which the fault strikes.", default=-1)
    once: bool = setting("Whether it strikes only once in the journal's life.", default=True)


class Actor:
    def note(self, *event):
        with self.config.journal.open("a") as journal:
            journal.write(json.dumps(event) + "\n")
        assert threading.current_thread() is threading.main_thread()

    def connect(self, *event):
        self.note("open", *event)
        self.opens = getattr(self, "opens", 0) + 1
        if self.opens <= self.config.open_retries:
            raise headrace.Retry("not up yet")

    def is_armed(self):
        struck = '["fault"]' in self.config.journal.read_text()
        return self.config.fault and not (struck and self.config.once)

    def strike(self, written=0):
        self.note("fault")
        match self.config.fault:
            case "retry":
                raise headrace.Retry("the system is down", written=written)
            case "fatal":
                raise headrace.Fatal("beyond repair")
            case "empty":
                raise RuntimeError
            case "exit":
                os._exit(3)
            case "block":
                time.sleep(3600)
            case "leak":
                print(self.config.password)
                logging.getLogger().warning("connecting with %s", self.config.password)
                raise RuntimeError(f"bad login {self.config.password}")
        raise RuntimeError("a bug")

    def tick(self):
        self.note("tick")
        if self.config.fault == "tick":
            raise headrace.Fatal("the lease is lost")

    def teardown(self):
        self.note("teardown")

    def on_created(self):
        self.note("created")

    def on_updated(self, before):
        self.note("updated", before)

    def on_deleted(self):
        self.note("deleted")


class SourceConfig(Common, headrace.SourceConfig):
    count: int = setting("How many records there are.", default=10)
    size: int = setting("Bytes of padding in each.", default=0)
    batch: int = setting("Records a read, whatever the limit. 0 heeds the limit.", default=0)
    gap: timedelta = setting("A pause before each read.", default=timedelta(0))
    end: bool = setting("Whether the source ends.", default=True)
    unreadable: list[int] = setting("Ids that it cannot read.", default=[])
    checkpoints: bool = setting("Whether to checkpoint when quiet.", default=False)
    lockstep: bool = setting("Whether to wait for acks before each read.", default=False)


class Source(Actor, headrace.Source[SourceConfig]):
    def open(self, position):
        self.connect(position and position.decode(), self.context.recovery)
        self.next = int(position.split(b"+")[0]) + 1 if position else 0
        self.beats = 0
        if self.config.checkpoints:
            self.outlet.checkpoint(b"%d+0" % (self.next - 1))

    def read(self, limit, timeout):
        config = self.config
        print("a stray print", end="")
        sys.stdout.write("\n")
        time.sleep(config.gap.total_seconds())
        if config.lockstep and not self.outlet.wait_for_acks(timeout):
            return []
        stop = min(self.next + (config.batch or limit), config.count)
        if self.next <= config.fault_at <= stop and self.is_armed():
            stop = config.fault_at
            if stop == self.next:
                self.strike()
        if self.next >= config.count:
            if config.end:
                raise headrace.EndOfSource
            if config.checkpoints:
                self.beats += 1
                self.outlet.checkpoint(b"%d+%d" % (self.next - 1, self.beats))
            return []
        ids, self.next = range(self.next, stop), stop
        self.note("read", ids[0], ids[-1])
        return list(map(self.record, ids))

    def record(self, number):
        if number in self.config.unreadable:
            return Record.unreadable(b"%d" % number, b"\xff?", f"cannot read {number}", {})
        after = {"id": number, "padding": "x" * self.config.size}
        return Record(b"%d" % number, key={"id": number}, after=after)

    def ack(self, positions):
        self.note("ack", *(position.decode() for position in positions))


class DestinationConfig(Common, headrace.DestinationConfig):
    reject: list[int] = setting("Ids to reject.", default=[])
    reason: str = setting("Why; `-` is no text at all.", default="bad id %d")
    gate: str = setting("Writes wait until this file exists.", default="")


class Destination(Actor, headrace.Destination[DestinationConfig]):
    def open(self):
        self.connect()

    def write(self, records):
        config = self.config
        while config.gate and not Path(config.gate).exists():
            time.sleep(0.01)
        ids = [record.after.get("id", record.after) for record in records]
        if bad := {index: id_ for index, id_ in enumerate(ids) if id_ in config.reject}:
            reason = "" if config.reason == "-" else config.reason
            raise headrace.Reject({i: reason and reason % id_ for i, id_ in bad.items()})
        if config.fault_at in ids and self.is_armed():
            written = ids.index(config.fault_at) if config.fault == "retry" else 0
            self.note("write", *ids[:written])
            self.strike(written)
        self.note("write", *ids)


name = "puppet"
if "--foreign" in sys.argv:
    from headrace.plugin.destination import DestinationSession
    from headrace.wire import specification

    name = "foreign"
    specification.EXTENSIONS.clear()

    def stop(session, request, stop=DestinationSession.stop):
        """A Go destination waits for the position that Stop names."""
        with session._component.config.journal.open("a") as journal:
            journal.write(json.dumps(["stop", request.last_position.decode()]) + "\n")
        stop(session, request)

    DestinationSession.stop = stop

headrace.Connector(name=name, summary="For tests.", source=Source, destination=Destination).serve()
