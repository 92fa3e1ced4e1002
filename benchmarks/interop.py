"""File to file with separate plugins: ours in Conduit, and Conduit's in our host."""

from functools import partial
from pathlib import Path

from benchmarks import hosts
from benchmarks.files import OutputFile, write_input
from benchmarks.race import Contender, race
from headrace_host.packaging import build
from headrace_host.recipes import of_builtin

RECORDS = 400_000
DEFAULT_ENGINE_RECORDS = 60_000
_BATCH = 1000  # the best for the Go plugins, which are given it wherever it helps


def run(scratch: Path) -> None:
    if not (hosts.CONDUIT and hosts.CONDUIT_PLUGINS):
        print("These are left out: CONDUIT_PLUGINS must be a folder with Conduit's file plugin.")
        return
    ours, theirs = build(of_builtin("file"), scratch / "ours").parent, scratch / "theirs"
    theirs.mkdir()
    (theirs / "file").symlink_to(Path(hosts.CONDUIT_PLUGINS, "file").resolve(strict=True))
    source = "standalone:file", {"path": scratch / "in.jsonl"}
    target = "standalone:file", {"path": "out"}
    in_conduit = partial(hosts.conduit, source=source, destination=target)

    def compare(title: str, total: int, contenders: dict[str, Contender]) -> None:
        finish = OutputFile(write_input(scratch, total), as_json=True)
        # With batching on, the Go source sometimes never sends a record.
        race(
            title, total, finish, contenders, scratch, may_stick=contenders.keys() - {"Our plugins"}
        )

    go_in_v2 = partial(in_conduit, batch=_BATCH, plugins=theirs)
    compare(
        "In Conduit's v2 engine",
        RECORDS,
        {"Our plugins": partial(in_conduit, batch=0, plugins=ours), "Go plugins": go_in_v2},
    )
    compare(
        "In Conduit's default engine",
        DEFAULT_ENGINE_RECORDS,
        {
            "Our plugins": partial(in_conduit, batch=0, plugins=ours, v2=False),
            "Go plugins": partial(go_in_v2, destination=hosts.batched(target, _BATCH), v2=False),
        },
    )
    compare(
        "The Go plugins",
        RECORDS,
        {
            "In our host": lambda folder: hosts.headrace(
                folder, hosts.batched(source, _BATCH), target, f"--plugins={theirs}"
            ),
            "In Conduit's v2 engine": go_in_v2,
        },
    )
