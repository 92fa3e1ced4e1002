"""Latency, start-up time, and memory behind a stalled destination."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import psutil

from benchmarks import hosts
from headrace.client import Plugin
from headrace_host.packaging import build
from headrace_host.recipes import of_builtin
from headrace_host.registry import Registry

_STALL_SECONDS = 10


def run(scratch: Path) -> None:
    print("\n| Measure | Result |\n|---|---|")
    for measure, result in _measures(scratch):
        print(f"| {measure} | {result} |", flush=True)


def _measures(scratch: Path) -> Iterator[tuple[str, str]]:
    ages = _latencies(scratch)
    p99 = quantiles(ages, n=100)[-1]
    yield "A lone record, `read` to `write`", f"median {median(ages):.2f} ms, p99 {p99:.2f} ms"
    for plugin in Registry(None).builtin:
        executable = build(of_builtin(plugin.name), scratch)
        installed, built = map(_handshake, (plugin.command, (str(executable),)))
        yield f"Handshake of `{plugin.name}`", f"{installed:.0f} ms installed, {built:.0f} ms built"
    for size, count in ((20, 20_000_000), (100_000, 4000), (20_000_000, 20)):
        peak = _stalled_peak(scratch / f"stall-{size}", size, count)
        yield f"Largest process, destination stalled, {size:,}-byte records", f"{peak:.0f} MB"


def _latencies(scratch: Path) -> list[float]:
    launcher = scratch / "plugins/stopwatch"
    launcher.parent.mkdir()
    launcher.write_text(
        f"#!{sys.executable}\n{(Path(__file__).parent / 'programs/stopwatch.py').read_text()}"
    )
    launcher.chmod(0o755)
    command = hosts.headrace(scratch, ("stopwatch", {}), ("stopwatch", {}), "--plugins=plugins")
    subprocess.run(command, cwd=scratch, check=True, capture_output=True)
    return [int(age) / 1e6 for age in (scratch / "ages").read_text().split()]


def _handshake(command: tuple[str, ...]) -> float:
    """The median of nine, in milliseconds."""
    times = []
    for _ in range(9):
        started = time.monotonic()
        with Plugin(command) as plugin:
            plugin.process.address()
            times.append((time.monotonic() - started) * 1000)
    return median(times)


def _stalled_peak(folder: Path, size: int, count: int) -> float:
    folder.mkdir()
    (folder / "in").write_bytes((b"x" * size + b"\n") * count)
    stalled = ("file", {"path": "out", "sdk.rate.perSecond": 0.001})
    command = hosts.headrace(folder, ("file", {"path": "in"}), stalled)
    host = psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    peak, deadline = 0, time.monotonic() + _STALL_SECONDS
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, *(p.memory_info().rss for p in (host, *host.children())))
            time.sleep(0.005)
    finally:
        host.kill()
        host.wait()
    return peak / 1e6
