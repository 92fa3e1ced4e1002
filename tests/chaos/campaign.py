"""One campaign: faults in a seeded order against one connector, and then the comparison."""

import itertools
import random
import threading
import time

from tests.chaos import faults
from tests.chaos.pipeline import Pipeline
from tests.chaos.site import Site

# Each takes a minute or so of waiting, or a server's start, so they come in every second round.
_SLOW = (faults.silence_connections, faults.kill_server)


def run(kind, seed, count, folder, struck, only=()):
    """Returns what went wrong, and adds the name of each fault to `struck` as it strikes."""
    chance = random.Random(seed)
    with Site(folder) as site:
        pipeline = Pipeline(site, kind, seed)
        kinds = [f for f in faults.applicable(pipeline) if not only or f.__name__ in only]
        pipeline.begin()
        for fault in itertools.islice(_rounds(kinds, chance), count):
            pipeline.workload.is_busy = True
            time.sleep(0.5)
            # Just after a batch is put, some of it is in flight.
            pipeline.workload.await_batch()
            time.sleep(chance.random() * 0.02)
            struck.append(fault.__name__)
            calming = threading.Timer(1, setattr, [pipeline.workload, "is_busy", False])
            calming.start()
            fault(pipeline, chance)
            calming.join()
            pipeline.await_progress()
        return pipeline.problems()


def _rounds(kinds, chance):
    quick = [kind for kind in kinds if kind not in _SLOW] or kinds
    for round_ in itertools.cycle((kinds, quick)):
        yield from chance.sample(round_, len(round_))
