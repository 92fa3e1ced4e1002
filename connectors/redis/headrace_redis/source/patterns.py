"""Redis's patterns of keys, for the names that the server does not filter itself."""

import re

_PART = re.compile(rb"\\(.)|\[(\^?)((?:\\.|[^\]]-.|[^\]])*)\]?|(.)", re.DOTALL)
_MEMBER = re.compile(rb"\\(.)|(.)-(.)|(.)", re.DOTALL)


def literal_prefix(pattern: bytes) -> bytes:
    """What every match begins with."""
    return re.split(rb"[*?\[\\]", pattern)[0]


def compile_pattern(pattern: bytes) -> re.Pattern[bytes]:
    """For `fullmatch`."""
    pieces = [b""]
    for part in _PART.finditer(pattern):
        if part[4] == b"*":
            pieces.append(b"")
        elif part[3] is not None:
            pieces[-1] += _one_of(part[3], is_negated=bool(part[2]))
        else:
            pieces[-1] += b"." if part[4] == b"?" else re.escape(part[1] or part[4])
    # Each piece between stars takes its first fit for good, so that no name is slow to match.
    middle = b"".join(b"(?>.*?%b)" % piece for piece in pieces[1:-1])
    end = b".*" + pieces[-1] if len(pieces) > 1 else b""
    return re.compile(pieces[0] + middle + end, re.DOTALL)


def _one_of(members: bytes, *, is_negated: bool) -> bytes:
    codes: set[int] = set()
    for escaped, first, last, single in _MEMBER.findall(members):
        ends = escaped + first + last + single
        codes.update(range(min(ends), max(ends) + 1))
    codes = set(range(256)) - codes if is_negated else codes
    return b"[%b]" % re.escape(bytes(sorted(codes))) if codes else b"(?!)"
