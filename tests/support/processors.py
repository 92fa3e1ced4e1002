"""Runs processors in this process."""

from headrace import Batch, Record
from headrace_host.processors import Condition, Step, find
from tests.support.plugins import as_text

FILTERED = None


def step(plugin, condition="", **settings):
    processor = find(plugin).parse(as_text(settings))
    return Step("p", processor, Condition(condition) if condition else None)


def record(after=None, position=b"1", **parts):
    return Record(position, after=after, **parts)


def fates(step, records):
    """For each record: what it became, why it was rejected, or FILTERED."""
    outcome = step.run(Batch.of(records))
    assert list(outcome.indexes) == sorted(set(outcome.indexes) - set(outcome.rejections))
    found = dict(zip(outcome.indexes, outcome.records, strict=True)) | dict(outcome.rejections)
    return [found.get(index, FILTERED) for index in range(len(records))]
