"""Why a command fails. Each message is written for the user."""


class InvalidPipeline(Exception):
    """The configuration is wrong. Each problem names its file and line."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class PipelineError(Exception):
    """A pipeline failed while starting or running. It is restarted unless the error is `fatal`."""

    def __init__(self, message: str, *, fatal: bool) -> None:
        super().__init__(message)
        self.fatal = fatal


class AuthoringError(Exception):
    """A connector cannot be created, built or tested as asked."""
