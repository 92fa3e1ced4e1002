"""What reading a message can raise."""

from headrace.errors import Fatal


class Malformed(Fatal):
    """The other side has broken the protocol, and would do so again."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"a message of the Run stream is malformed: {problem}")
