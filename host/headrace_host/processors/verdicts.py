"""`filter` and `error`, which leave the choice of records to their condition."""

from headrace import Batch, Template, setting
from headrace_host.processors.base import Outcome, Processor

_MESSAGE = "error processor triggered"


class Filter(Processor):
    def process(self, batch: Batch) -> Outcome:
        return Outcome.empty({})


class Error(Processor):
    message: Template = setting("The reason for the rejection.", default=Template(_MESSAGE))

    def process(self, batch: Batch) -> Outcome:
        reasons = self.message.render_each(batch)
        return Outcome.empty({index: why or _MESSAGE for index, why in enumerate(reasons)})
