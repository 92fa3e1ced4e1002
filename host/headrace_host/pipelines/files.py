"""Finds and reads pipeline files. A fault costs only the pipeline, document or file that has it."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.configuration import Entry, Rank, from_mapping, from_properties
from headrace_host.pipelines.document import document_fields, parse_pipeline, pipeline_members
from headrace_host.pipelines.model import PipelineSpec
from headrace_host.pipelines.nodes import Node
from headrace_host.pipelines.resolution import Resolver
from headrace_host.pipelines.systems import parse_system
from headrace_host.registry import Registry

MAX_FILE_BYTES = 2**20
_YAML = (".yml", ".yaml")


@dataclass
class Loaded:
    pipelines: list[PipelineSpec] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """What is said about systems."""
    faulty: set[str] = field(default_factory=set)
    """Systems that are wrongly described. What else is said of them is only a part of the truth."""
    problems: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InvalidPipeline as error:
            self.problems.extend(error.problems)

    def configure(self, files: Iterable[Path], overrides: Mapping[str, str], origin: str) -> None:
        """Adds properties files, the systems of pipeline files, and single values.

        Raises InvalidPipeline, since without one of them any pipeline might go to the wrong system.
        """
        for order, file in enumerate(files):
            if file.suffix.lower() not in _YAML:
                entries = from_properties(file, _content(file))
            elif (other := _read(file)).problems:
                raise InvalidPipeline(*other.problems)
            else:
                entries = other.entries
            self.entries += [one._replace(rank=Rank.PROPERTIES, order=order) for one in entries]
        self.entries += from_mapping(overrides, origin, Rank.OVERRIDE)

    def resolve(self, registry: Registry) -> None:
        """Gives the connectors their systems' settings. Raises InvalidPipeline, as above."""
        entries = [entry for entry in self.entries if entry.system not in self.faulty]
        resolver, unresolved = Resolver(entries, self.pipelines, registry), self.pipelines
        self.pipelines = []
        for pipeline in unresolved:
            with self.noting_problems():
                self.pipelines.append(resolver.resolve(pipeline))
        if problems := list(resolver.problems()):
            raise InvalidPipeline(*problems)


def load(path: Path) -> Loaded:
    """Reads a file, or the `.yml` and `.yaml` files of a folder."""
    loaded = _read(path)
    _drop_repeated_ids(loaded)
    if not loaded.pipelines and not loaded.problems:
        loaded.problems.append(f"{path}: no pipelines found")
    return loaded


def _read(path: Path) -> Loaded:
    loaded = Loaded()
    systems: dict[str, Node] = {}
    with loaded.noting_problems():
        for file in _files(path):
            with loaded.noting_problems():
                for document in _documents(file):
                    with loaded.noting_problems():
                        _add(document_fields(document), loaded, systems)
    return loaded


def _add(fields: dict[str, Node], loaded: Loaded, systems: dict[str, Node]) -> None:
    for name, node in fields["systems"].entries().items() if "systems" in fields else ():
        with loaded.noting_problems():
            loaded.faulty.add(name)
            if systems.setdefault(name, node) is not node:  # there is no telling which is meant
                node.fail(f'the system "{name}" is also described at {systems[name].origin}')
            loaded.entries += parse_system(name, node)
            loaded.faulty.remove(name)
    for member in pipeline_members(fields):
        with loaded.noting_problems():
            loaded.pipelines.append(parse_pipeline(member))


def _files(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        return sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in _YAML and not file.name.startswith(".")
        )
    except OSError as error:
        raise InvalidPipeline(f"{path}: {error.strerror}") from None


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidPipeline(f"{file}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InvalidPipeline(f"{file}: a pipeline file may have at most 1 MiB")
    return content


def _documents(file: Path) -> Iterator[Node]:
    content = io.BytesIO(_content(file))
    try:
        content.name = str(file)
        for root in yaml.compose_all(content, Loader=yaml.SafeLoader):
            document = Node.at(root, "a pipeline file", root)
            if not document.is_null:
                yield document
    except RecursionError:
        raise InvalidPipeline(f"{file}: the YAML is nested too deeply") from None
    except yaml.reader.ReaderError as error:
        raise InvalidPipeline(f"{file}: byte {error.position} is not UTF-8 text") from None
    except yaml.MarkedYAMLError as error:
        raise InvalidPipeline(_describe(file, error, content.getvalue())) from None


def _describe(file: Path, error: yaml.MarkedYAMLError, content: bytes) -> str:
    """Leaves out the line's text, which may hold a secret."""
    line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
    problem = str(error.problem)
    if "'\\t'" in problem:
        problem = "a tab is not allowed here; indent with spaces"
    elif error.context_mark:
        problem += f", {error.context} from line {error.context_mark.line + 1}"
    elif "mapping values" in problem:
        problem += "; check the indentation and the line above, and quote a value that holds `: `"
    if (at := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        number = content.count(b"\n", 0, at) + 1
        problem += f"; line {number} has a no-break space, which YAML does not take for a space"
    return f"{file}{line}: not valid YAML: {problem}"


def _drop_repeated_ids(loaded: Loaded) -> None:
    """Neither runs: they would share their positions, and there is no telling which is meant."""
    by_id = defaultdict(list)
    for pipeline in loaded.pipelines:
        by_id[pipeline.id].append(pipeline)
    loaded.pipelines = [first for first, *others in by_id.values() if not others]
    loaded.problems += [
        f'{other.origin}: the pipeline id "{other.id}" is also used at {first.origin}'
        for first, *others in by_id.values()
        for other in others
    ]
