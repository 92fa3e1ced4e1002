"""Random changes to a table, for tests that kill things meanwhile."""

import contextlib
import random
import threading
import time

import psutil

from headrace.testing import eventually

ROWS = 6000
# Slow, so that the first kills strike during the snapshot.
WRITING = {"sdk.rate.perSecond": 1500, "sdk.rate.burst": 100}


def random_field(chance):
    name = chance.choice(("n", "n", "n", "v", "v", "large"))
    if chance.random() < 0.15:
        return name, None
    if name == "n":
        return name, chance.randrange(-(2**63), 2**63)
    return name, chance.randbytes(3000 if name == "large" else 4).hex()  # large: out of line


def first_rows(chance):
    for number in range(ROWS):
        large = chance.randbytes(3000).hex() if number % 10 == 0 else None
        yield {"id": number, "n": number, "v": "first", "large": large}


def random_key(chance):
    """Often one with a large value, and sometimes one that is free."""
    return chance.randrange(-200, ROWS + 200, chance.choice((1, 10, 200)))


def await_progress(workspace, in_stream):
    stored = workspace.position()
    eventually(lambda: workspace.position() != stored, 90)
    eventually(lambda: not in_stream or b":c:" in workspace.position(), 90)


def strike(victim, host, workspace, chance):
    """Kills "host", a "plugin" or a server, at a random moment. Returns the host that then runs."""
    time.sleep(chance.random() * 0.2)
    assert host.poll() is None, host.log
    if victim == "host":
        host.end()
        return workspace.start()
    if victim == "plugin":
        with contextlib.suppress(psutil.NoSuchProcess):
            chance.choice(eventually(host.plugins)).kill()
    else:
        victim.restart()
    return host


@contextlib.contextmanager
def workload(origin, seed):
    done = threading.Event()

    def work():
        chance = random.Random(seed)
        while not done.wait(0.004):
            with contextlib.suppress(origin.errors):  # its server is being killed too
                origin.change(chance)
        origin.finish()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
