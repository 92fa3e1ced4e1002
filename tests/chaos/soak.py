"""A pipeline runs undisturbed, and its processes must not grow."""

import time
from statistics import median
from typing import NamedTuple

from tests.chaos.pipeline import Pipeline
from tests.chaos.site import Site

_SAMPLES = 90


class Usage(NamedTuple):
    megabytes: float
    threads: float
    descriptors: float


def run(kind, seed, minutes, folder, notes):
    """Returns what went wrong. The middle third of the time is compared with the last."""
    with Site(folder) as site:
        pipeline = Pipeline(site, kind, seed)
        pipeline.begin()
        processes, samples = [pipeline.host, *pipeline.host.plugins()], []
        for _ in range(_SAMPLES):
            time.sleep(minutes * 60 / _SAMPLES)
            samples.append(_usage(processes))
        third = _SAMPLES // 3
        middle, last = _typical(samples[third:-third]), _typical(samples[-third:])
        changes = zip(Usage._fields, middle, last, strict=True)
        notes.append(f"{len(pipeline.workload.sent):,} changes")
        notes += [f"{name} {before:.0f} to {after:.0f}" for name, before, after in changes]
        limits = Usage(middle.megabytes * 1.05, middle.threads + 2, middle.descriptors + 2)
        bounds = zip(Usage._fields, last, limits, strict=True)
        return [f"{name} grow" for name, used, most in bounds if used > most] + pipeline.problems()


def _usage(processes):
    """It fails if one of them has ended."""
    each = [(p.memory_info().rss / 1e6, p.num_threads(), p.num_fds()) for p in processes]
    return Usage(*map(sum, zip(*each, strict=True)))


def _typical(samples):
    return Usage(*map(median, zip(*samples, strict=True)))
