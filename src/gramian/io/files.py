"""Reading files that may be compressed, and writing them so that a failure loses nothing."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LARGEST_WHOLE_FILE = 2**32
"""Bytes, after decompression, of a file that is read into memory at once."""
_CHUNK = 2**20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if its name says so."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is cut short, or is no {path.suffix} file ({error}). Copy it again.") from None


@contextmanager
def opened_text(path: Path) -> Iterator[IO[str]]:
    """Every kind of line end is read as a newline."""
    encoding = encoding_of(path)
    try:
        with opened(path) as stream:
            yield io.TextIOWrapper(stream, encoding)
    except UnicodeError as error:
        raise ValueError(f"{path} is not text in one encoding ({error}). Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    parts, size = [], 0
    with opened_text(path) as stream:
        while part := stream.read(_CHUNK):
            parts.append(part)
            if (size := size + len(part)) > LARGEST_WHOLE_FILE:
                raise ValueError(
                    f"{path} holds over {LARGEST_WHOLE_FILE >> 30} GiB, which is the limit for its format."
                )
    return "".join(parts)


def encoding_of(path: Path) -> str:
    """Python's name for it, judged on the first stretch that is not ASCII. A byte-order mark decodes to nothing."""
    with opened(path) as stream:
        while (sample := stream.read(_CHUNK)).isascii():
            if not sample:
                return "utf_8"
        sample += b"" if b"\0" in sample else stream.readline(_CHUNK)  # So as not to end within a character.
    from charset_normalizer import from_bytes

    found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if found is None:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return "utf_8_sig" if found.encoding == "utf_8" else found.encoding


def require_writable(path: Path, *inputs: Path) -> None:
    """To be called before the work whose result it is to hold."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}.")
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is also an input, which would be lost. Choose another name for the output.")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes become the file once all are written. A device or a pipe is written to directly."""
    require_writable(path)
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_cell(text: str) -> str:
    """With a leading apostrophe, if a spreadsheet would otherwise run it as a formula. Numbers stay as they are."""
    if not text.startswith(_FORMULA_STARTS) or len(text) == 1:
        return text
    try:
        float(text.replace(",", "."))
    except ValueError:
        return "'" + text
    return text
