"""Brings the files of `custom.python` processors to the executors."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from headrace_host.errors import PipelineError
from headrace_host.pipelines import PipelineSpec
from headrace_host.processors import Step
from headrace_host.processors.custom import Python


def gather(pipeline: PipelineSpec) -> dict[str, bytes]:
    """On the driver: each file's content, by the name that the pipeline has for it."""
    processors = (step.processor for step in _steps(pipeline))
    places = {one.function.rpartition(":")[0] for one in processors if isinstance(one, Python)}
    try:
        return {place: Path(place).read_bytes() for place in places if place.endswith(".py")}
    except OSError as error:
        raise PipelineError(f"{error.filename}: {error.strerror}", fatal=True) from None


def install(pipeline: PipelineSpec, files: Mapping[str, bytes], folder: Path) -> None:
    """On an executor. A function that failed to load later would have every record rejected."""
    for step in _steps(pipeline):
        if isinstance(processor := step.processor, Python):
            place, _, name = processor.function.rpartition(":")
            if place in files:
                processor.function = f"{_file_with(files[place], Path(place), folder)}:{name}"
        for setting, problem in processor.check():
            message = f'processor "{step.id}", on an executor: setting "{setting}": {problem}'
            raise PipelineError(message, fatal=True)


def _file_with(content: bytes, original: Path, folder: Path) -> Path:
    """The original is better than a copy, since it may look for files beside it."""
    with contextlib.suppress(OSError):
        if original.read_bytes() == content:
            return original
    copy = folder / "functions" / hashlib.sha256(content).hexdigest()[:16] / original.name
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = copy.with_suffix(f".{os.getpid()}")  # other workers are doing the same
    draft.write_bytes(content)
    return draft.replace(copy)


def _steps(pipeline: PipelineSpec) -> Iterator[Step]:
    yield from pipeline.processors
    for connector in pipeline.connectors:
        yield from connector.processors
