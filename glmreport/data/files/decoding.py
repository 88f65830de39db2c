"""A text file's bytes as UTF-8."""

from codecs import BOM_UTF8
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.strings import Array
from glmreport.errors import GlmReportError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def as_utf8(path: Path, encoding: str | None) -> tuple[memoryview, str | None]:
    """The bytes, and the name of their encoding if that was a guess."""
    # Arrow reads into memory that it reuses, in a quarter of the time, but not from a pipe.
    source = path if path.is_file() else pa.py_buffer(path.read_bytes())
    with pa.input_stream(source, _COMPRESSIONS.get(path.suffix.lower())) as stream:
        data = memoryview(stream.read_buffer()).cast("B")
    if not data or (not encoding and 0 not in data[:20] and _is_utf8(data)):
        return data[len(BOM_UTF8) if bytes(data[:3]) == BOM_UTF8 else 0 :], None
    from bs4 import UnicodeDammit  # slow to import

    # The library heeds a byte-order mark, then takes the first that fits. Latin-1 fits any bytes.
    known = [encoding] if encoding else []
    decoded = UnicodeDammit(bytes(data), known, user_encodings=["utf-8", "windows-1252", "latin-1"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding
    if encoding and len(decoded.tried_encodings) > 1:
        raise GlmReportError(f"{path.name} is not in encoding={encoding!r}. Name another.")
    if (used == "latin-1" and not encoding) or text[:20].count("\0") > 2:
        raise GlmReportError(
            f"{path.name} is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. "
            "If it is text, name its encoding, such as gr.read(path, encoding='utf-16-le')."
        )
    is_guess = used == "windows-1252" and not encoding
    return memoryview(text.removeprefix("\ufeff").encode()), "Windows-1252" if is_guess else None


def contains(data: memoryview, pattern: str) -> bool:
    """Arrow's search is many times faster than that of `re`."""
    return bool(pc.match_substring_regex(_as_one_cell(data), pattern)[0].as_py())


def _is_utf8(data: memoryview) -> bool:
    try:
        _as_one_cell(data).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _as_one_cell(data: memoryview) -> Array:
    buffers = [None, pa.array([0, len(data)]).buffers()[1], pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)
