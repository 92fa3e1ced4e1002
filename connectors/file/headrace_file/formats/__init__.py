"""The file formats that the source reads."""

from pathlib import Path

from headrace_file.config import FileSourceConfig
from headrace_file.formats.base import Decoded, Decoder, Supply
from headrace_file.formats.csv import CsvDecoder
from headrace_file.formats.json import JsonLinesDecoder, OpenCdcDecoder
from headrace_file.formats.raw import RawLinesDecoder

__all__ = ["Decoded", "Supply", "decoder_for"]

_DECODERS: dict[str, type[Decoder]] = {
    "lines": RawLinesDecoder,
    "jsonl": JsonLinesDecoder,
    "csv": CsvDecoder,
    "opencdc": OpenCdcDecoder,
}


def decoder_for(config: FileSourceConfig, path: Path) -> Decoder:
    return _DECODERS[config.format](config, path)
