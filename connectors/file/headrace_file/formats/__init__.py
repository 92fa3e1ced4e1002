"""The file formats that the source reads."""

from headrace_file.config import FileSourceConfig
from headrace_file.formats.base import Decoded, Decoder, Origin, Supply
from headrace_file.formats.csv import CsvDecoder
from headrace_file.formats.json import JsonLinesDecoder, OpenCdcDecoder
from headrace_file.formats.raw import RawLinesDecoder

__all__ = ["Decoded", "Origin", "Supply", "decoder_for"]

_DECODERS: dict[str, type[Decoder]] = {
    "lines": RawLinesDecoder,
    "jsonl": JsonLinesDecoder,
    "csv": CsvDecoder,
    "opencdc": OpenCdcDecoder,
}


def decoder_for(config: FileSourceConfig, origin: Origin) -> Decoder:
    return _DECODERS[config.format](config, origin)
