"""Runs contenders in turn on the same work, and reports medians."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

ROUNDS = int(os.environ.get("ROUNDS", "3"))
_WARM_UP = 0.2
_CENSUS_SECONDS = 0.5
_STALL_SECONDS = 120
_ATTEMPTS = 4

Contender = Callable[[Path], list[str]]
"""Prepares a run in an empty folder, and returns its command."""


class Finish(ABC):
    """The destination, where records are counted."""

    start_seconds: float = _STALL_SECONDS
    """How long the first record may take."""
    poll_seconds = 0.02
    """Longer where counting takes CPU time from the contenders."""

    def prepare(self, folder: Path, total: int) -> None:
        self.folder, self.total = folder, total

    def await_start(self, contender: psutil.Process) -> bool:
        """A race may begin later than its process. If so, this returns True at that moment."""
        return False

    @abstractmethod
    def count(self) -> int:
        """How many records have arrived. Called often, so it must be cheap."""

    @abstractmethod
    def verify(self) -> None:
        """Raises unless the output is right."""


class NoStart(RuntimeError):
    pass


class Result(NamedTuple):
    rate: float
    """Records a second, from a fifth of the work on."""
    seconds: float
    """From the start of the process to the last record."""
    cpu: float
    """Microseconds a record, in all of the contender's processes, start-up included."""
    memory: float
    """The peak of their summed resident sizes, in MB. A shared library counts once for each."""
    proportional: float
    """The same with each shared page counted once (PSS)."""


def race(
    title: str,
    total: int,
    finish: Finish,
    contenders: Mapping[str, Contender],
    scratch: Path,
    shortened: Mapping[str, int] = {},
    warm_up: bool = False,
    rounds: int = ROUNDS,
    may_stick: Collection[str] = (),
) -> None:
    """The first contender is ours. Ratios are of its rate to the others', round by round.

    `shortened` has the totals of contenders that would take too long over the whole work. `warm_up`
    adds a run that is not counted, for a server that compiles its code as it goes. Contenders that
    `may_stick` are started again if they deliver nothing.
    """
    results: dict[str, list[Result]] = {name: [] for name in contenders}

    def run(name: str) -> Result:
        folder = scratch / "run"
        folder.mkdir()
        finish.prepare(folder, shortened.get(name, total))
        os.sync()
        try:
            result = _run(contenders[name](folder), folder, finish.total, finish)
            finish.verify()
        finally:
            shutil.rmtree(folder)
        return result

    def run_again_if_stuck(name: str) -> Result:
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(NoStart):
                return run(name)
        return run(name)

    first = next(iter(contenders))
    if warm_up:
        run(first)
    for name in list(contenders) * rounds:
        results[name].append(run_again_if_stuck(name) if name in may_stick else run(name))

    print(f"\n{title}: {total:,} records, median of {rounds}\n")
    print("| Contender | Records/s | Ratio | Seconds in all | CPU µs/record | RSS MB | PSS MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ours = results[first]
    for name, runs in results.items():
        ratio = median(a.rate / b.rate for a, b in zip(ours, runs, strict=True))
        rate, seconds, cpu, rss, pss = map(median, zip(*runs, strict=True))
        shown = "" if runs is ours else f"{ratio:.2f}"
        figures = f"{seconds:.1f} | {cpu:.1f} | {rss:.0f} | {pss:.0f}"
        print(f"| {name} | {rate:,.0f} | {shown} | {figures} |", flush=True)


class _Census:
    """The CPU time and memory of a process and its descendants."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self._cpu: dict[int, float] = {}
        self._cpu_before = 0.0
        self.peak_memory = self.peak_proportional = 0

    @property
    def cpu_seconds(self) -> float:
        return sum(self._cpu.values()) - self._cpu_before

    def restart(self) -> None:
        self.take()
        self._cpu_before += self.cpu_seconds

    def take(self) -> None:
        memory = proportional = 0
        for process in (self._root, *self._root.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._cpu[process.pid] = sum(process.cpu_times()[:2])
                usage = process.memory_full_info()
                memory, proportional = memory + usage.rss, proportional + usage.pss
        self.peak_memory = max(self.peak_memory, memory)
        self.peak_proportional = max(self.peak_proportional, proportional)


def _run(command: list[str], folder: Path, total: int, finish: Finish) -> Result:
    log = folder / "log"
    with log.open("wb") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, process_group=0
        )
    census = _Census(process.pid)
    try:
        if finish.await_start(psutil.Process(process.pid)):
            started = time.monotonic()
            census.restart()
        samples = [(started, 0)]
        counted_at = started
        while samples[-1][1] < total:
            time.sleep(finish.poll_seconds)
            exited = psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE
            count, now = finish.count(), time.monotonic()
            if count > samples[-1][1]:
                samples.append((now, count))
            elif not count and now - started > finish.start_seconds:
                raise NoStart(f"nothing arrived:\n{log.read_text()[-2000:]}")
            elif exited or now - samples[-1][0] > _STALL_SECONDS:
                raise RuntimeError(f"stopped at {count:,} records:\n{log.read_text()[-2000:]}")
            if now - counted_at > _CENSUS_SECONDS or count >= total:
                counted_at = now
                census.take()
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    ended = samples[-1][0]
    warm = [sample for sample in samples[:-1] if sample[1] >= total * _WARM_UP]
    since, done = warm[0] if warm else samples[0]
    rate = (total - done) / (ended - since)
    return Result(
        rate,
        ended - started,
        census.cpu_seconds / total * 1e6,
        census.peak_memory / 1e6,
        census.peak_proportional / 1e6,
    )
