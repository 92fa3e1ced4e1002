"""What a connector raises. Each error tells the SDK what to do next."""

from collections.abc import Mapping


class Reject(Exception):
    """From `write`: these records can never be written. Only this becomes a nack.

    `reasons` is by index in the batch. The first `written` records are finished: durable, unless
    they are rejected. The SDK calls `write` again with the others that were not rejected.
    """

    def __init__(self, reasons: Mapping[int, str], *, written: int = 0) -> None:
        if not reasons:
            raise ValueError("Reject needs at least one record and its reason")
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons
        self.written = written


class Retry(Exception):
    """The system is unavailable. The SDK tears the connector down, waits, and opens it again.

    From `write`, the first `written` records are durable and only the rest are retried. A source
    is reopened at its last acked position, once its outstanding acks are in. `after` is the wait
    in seconds, where the SDK's own back-off will not do.
    """

    def __init__(self, reason: str, *, written: int = 0, after: float | None = None) -> None:
        super().__init__(reason)
        self.written, self.after = written, after


class Fatal(Exception):
    """Trying again cannot help. The pipeline stops with this message, so say what to do."""


class ConfigError(Fatal):
    """Settings are wrong. `problems` says what is wrong with each, by setting name."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("\n".join(f'setting "{name}": {why}' for name, why in problems.items()))
        self.problems = problems


class EndOfSource(Exception):
    """From `read`: every record has been returned, and no more will come."""
