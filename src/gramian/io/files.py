"""Reading files that may be compressed, and writing them so that a failure loses nothing."""

import bz2
import gzip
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
LARGEST_WHOLE_FILE = 2**33
"""Bytes, after decompression, of a file that is read into memory at once."""
_CHUNK = 2**24
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if its name says so."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is cut short, or is no {path.suffix} file ({error}). Copy it again.") from None


def read_bytes(path: Path) -> bytearray:
    content = bytearray()
    with opened(path) as stream:
        while chunk := stream.read(_CHUNK):
            content += chunk
            if len(content) > LARGEST_WHOLE_FILE:
                raise ValueError(
                    f"{path} holds over {LARGEST_WHOLE_FILE >> 30} GiB, which is the limit for its format."
                )
    return content


def read_text(path: Path) -> str:
    content = read_bytes(path)
    return content.decode(encoding_of(content, path))


def encoding_of(content: bytes | bytearray, path: Path) -> str:
    """Python's name for it. A byte-order mark is decoded to nothing."""
    from charset_normalizer import from_bytes

    found = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, language_threshold=2).best()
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
