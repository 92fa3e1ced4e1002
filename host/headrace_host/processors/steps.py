"""A processor in its place in a pipeline: with an id, and perhaps a condition."""

import threading
from dataclasses import dataclass, field, fields
from itertools import compress
from operator import not_
from typing import Any

from headrace import Batch, Fatal, Reject, Retry, Template
from headrace.secrets import mask
from headrace_host.errors import PipelineError
from headrace_host.processors.base import Outcome, Processor, sparing_the_rest
from headrace_host.processors.rejecting import each
from headrace_host.processors.verdicts import Filter

_VERDICTS = {
    **dict.fromkeys((b"true", b"True", b"TRUE", b"t", b"T", b"1"), True),
    **dict.fromkeys((b"false", b"False", b"FALSE", b"f", b"F", b"0"), False),
}


class Condition:
    """A template that prints true or false. Raises ValueError if it never can."""

    def __init__(self, text: str) -> None:
        self._template = Template(text.strip())
        if (constant := self._template.constant) is not None and constant.encode() not in _VERDICTS:
            raise ValueError('must print true or false, as {{ eq .Operation "delete" }} does')

    def __reduce__(self) -> tuple[Any, ...]:
        return Condition, (self._template.text,)

    def holds(self, batch: Batch) -> list[bool]:
        """Raises Reject."""
        try:
            outputs = self._template.render_each_bytes(batch)
        except Reject as reject:
            raise Reject({i: f"condition: {why}" for i, why in reject.reasons.items()}) from None
        try:
            return list(map(_VERDICTS.__getitem__, outputs))
        except KeyError:
            return each("the condition", _verdict, outputs)


def _verdict(output: bytes) -> bool:
    if output.strip() not in _VERDICTS:
        raise ValueError("printed neither true nor false")
    return _VERDICTS[output.strip()]


@dataclass(frozen=True, eq=False)
class Step:
    id: str
    """For a connector's processor, `connector:processor`."""
    processor: Processor = field(repr=False)
    condition: Condition | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the settings travel. The other process builds its own functions and clients."""
        values = {name: getattr(self.processor, name) for name in _attributes(self.processor)}
        texts = {name: value.text for name, value in values.items() if isinstance(value, Template)}
        plain = {name: value for name, value in values.items() if name not in texts}
        return _rebuilt, (self.id, type(self.processor), plain, texts, self.condition)

    def run(self, batch: Batch) -> Outcome:
        """Raises PipelineError for a failure that is not a record's fault."""
        try:
            with self._lock:  # every source has a thread, and a user's function may keep state
                return sparing_the_rest(self._where_it_holds, batch)
        except (Retry, Fatal) as error:
            message = f'processor "{self.id}": {mask(str(error))}'
            raise PipelineError(message, fatal=isinstance(error, Fatal)) from None

    def _where_it_holds(self, batch: Batch) -> Outcome:
        if not self.condition or all(holds := self.condition.holds(batch)):
            return sparing_the_rest(self.processor.process, batch)
        indexes = list(compress(range(len(batch)), map(not_, holds)))
        skipped = Outcome(batch.select(indexes), indexes, {})
        if isinstance(self.processor, Filter):  # spares gathering what would only be dropped
            return skipped
        chosen = list(compress(range(len(batch)), holds))
        processed = sparing_the_rest(self.processor.process, batch.select(chosen)).within(chosen)
        return Outcome.merge([processed, skipped])


def _attributes(config: Any) -> list[str]:
    return [declared.name for declared in fields(config)]


def _rebuilt(
    step_id: str,
    kind: type[Processor],
    values: dict[str, Any],
    templates: dict[str, str],
    condition: Condition | None,
) -> Step:
    compiled: dict[str, Any] = {name: Template(text) for name, text in templates.items()}
    return Step(step_id, kind(**values, **compiled), condition)
