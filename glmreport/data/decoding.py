"""A text file's bytes as UTF-8."""

import codecs
import mmap
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa

from glmreport.errors import GlmReportError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_WORTH_MAPPING = 1 << 22  # bytes; copying a large file takes a sixth of the time to read it

Content = bytes | mmap.mmap


def as_utf8(path: Path, encoding: str | None) -> tuple[Content, list[str]]:
    data = _content(path)
    if encoding is not None:
        try:
            return str(data, encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, UnicodeError) as error:
            raise GlmReportError(
                f"{path.name} cannot be read with encoding={encoding!r} ({error}). Name another."
            ) from None
    if _is_utf8(data):
        return data[3:] if data[:3] == codecs.BOM_UTF8 else data, []
    # Left to choose among all encodings, the library garbles most Windows files.
    match = charset_normalizer.from_bytes(
        data[:], cp_isolation=["utf_16", "utf_16_le", "cp1252"], threshold=10
    ).best()
    if match is None:
        raise GlmReportError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, "
            "name its encoding, as in gr.read(path, encoding='shift_jis')."
        )
    guessed = f"{path.name} was read as Windows-1252; if letters look wrong, give encoding=."
    return str(match).removeprefix("\ufeff").encode(), [guessed] * (match.encoding == "cp1252")


def _content(path: Path) -> Content:
    if compression := _COMPRESSIONS.get(path.suffix.lower()):
        with pa.input_stream(path, compression=compression) as stream:
            return bytes(stream.read())
    if path.stat().st_size < _WORTH_MAPPING:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _is_utf8(data: Content) -> bool:
    """UTF-8 needs no guess, and a guess takes a few such files in a hundred for Windows-1252."""
    offsets = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in data[:4]  # UTF-16 without its mark
