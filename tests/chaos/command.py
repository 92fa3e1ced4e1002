"""`make chaos`: runs campaigns side by side, and says how to repeat one that fails."""

import collections
import random
import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import click

from tests.chaos import campaign, soak
from tests.chaos.systems import campaigns


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--seed", type=int, default=lambda: random.randrange(10**6))
@click.option("--faults", default=18, help="How many in each campaign.")
@click.option("--kind", "kinds", multiple=True, help="Only faults of this kind, such as kill_host.")
@click.option("--soak", "minutes", type=float, help="No faults, for so many minutes.")
@click.option("--jobs", default=4)
def main(patterns, seed, faults, kinds, minutes, jobs):
    """Runs the campaigns whose names hold one of the PATTERNS, or all."""
    names = [name for name in campaigns() if any(p in name for p in patterns or [""])]
    if exact := [name for name in names if name in patterns]:
        names = exact
    if not names:
        raise click.UsageError(f"the campaigns are {', '.join(campaigns())}")
    print(f"Seed {seed}: {len(names)} campaigns", flush=True)
    total, failures = collections.Counter(), 0
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        running = [pool.submit(_one, name, seed, faults, kinds, minutes) for name in names]
        for done in as_completed(running):
            struck, has_failed, report = done.result()
            print(report, flush=True)
            total.update(struck)
            failures += has_failed
    if total:
        print(
            f"{total.total()} faults: {', '.join(f'{n} {kind}' for kind, n in total.most_common())}"
        )
    sys.exit(f"{failures} of {len(names)} campaigns failed" if failures else 0)


def _one(name, seed, count, kinds, minutes):
    folder = Path(tempfile.mkdtemp(prefix=f"headrace-chaos-{name}-"))
    kind, own_seed = campaigns()[name], f"{seed} {name}"
    struck, notes, started = [], [], time.monotonic()
    try:
        if minutes:
            problems = soak.run(kind, own_seed, minutes, folder, notes)
        else:
            problems = campaign.run(kind, own_seed, count, folder, struck, kinds)
    except Exception:
        problems = [traceback.format_exc(limit=-2)]
    summary = f"{name}: {len(struck)} faults in {time.monotonic() - started:.0f} s"
    summary = "; ".join([summary, *notes])
    if not problems:
        shutil.rmtree(folder)
        return struck, False, f"ok      {summary}"
    again = f"make chaos ONLY={name} SEED={seed} "
    again += f"SOAK={minutes:g}" if minutes else f"FAULTS={count}"
    again += f' KINDS="{" ".join(kinds)}"' * bool(kinds)
    details = [
        f"after {', '.join(struck)}",
        *(problem[:2500] for problem in problems[:3]),
        f"{len(problems)} in all. The logs are in {folder}. To repeat it: {again}",
    ]
    return struck, True, "\n        ".join([f"FAILED  {summary}", *details])
