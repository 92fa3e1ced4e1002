"""Lines as they are."""

from headrace_file.formats.base import Decoded, Decoder, Supply


class RawLinesDecoder(Decoder):
    def decode(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        return self.every_line(first, lines)
