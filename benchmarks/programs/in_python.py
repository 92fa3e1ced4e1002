"""Usage: in_python.py PATH [tagged]"""

import sys

from headrace import Record
from headrace_host.api import FileSystem, Pipeline


def tagged(record: Record) -> Record:
    record.key = b"tag"
    return record


if __name__ == "__main__":
    disk = FileSystem("disk")
    pipeline = Pipeline("bench").read(disk.input(sys.argv[1])).write(disk.output("out"))
    (pipeline.process(tagged) if sys.argv[2:] else pipeline).run()
