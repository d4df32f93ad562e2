"""The bytes of a file, however it was packed or encoded."""

import gzip
import io
import json
import mmap
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from decisions.cluster.errors import InputError
from decisions.sources.files import limits

Content = bytes | bytearray | mmap.mmap

STDIN = Path("-")

_CHUNK = limits.MIB
_NOT_SPACE = re.compile(r"\S")
_ARCHIVES = ((0, b"PK\x03\x04"), (257, b"ustar"), (0, b"\xfd7zXZ"), (0, b"\x28\xb5\x2f\xfd"), (4, b"1AY&SY"))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts the name of the file before any error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error


def path_name(path: Path | str) -> str:
    return "standard input" if Path(path) == STDIN else str(path)


def load_path(path: Path | str) -> Content:
    if Path(path) == STDIN:
        return _load(sys.stdin.buffer)
    with Path(path).open("rb") as stream:
        return _load(stream)


def _load(stream: BinaryIO) -> Content:
    """A large file is mapped, so that the pages already read can be given back."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        status = None
    if status and stat.S_ISREG(status.st_mode) and status.st_size > _CHUNK and stream.tell() == 0:
        limits.check_size(status.st_size, limits.JSON_BYTES, "it")
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    data = bytearray(stream.read(_CHUNK))
    start = bytes(data[:64]).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    limit = limits.JSON_BYTES if start.startswith((b"{", b"\x1f\x8b")) else limits.TEXT_BYTES
    while chunk := stream.read(_CHUNK):
        data += chunk
        limits.check_size(len(data), limit, "it")
    return data


def release(content: Content) -> None:
    """Drops a mapped file's pages from memory. They are read again if they are needed."""
    if isinstance(content, mmap.mmap) and hasattr(content, "madvise"):
        content.madvise(mmap.MADV_DONTNEED)


def unpacked(content: Content, limit: int = limits.JSON_BYTES) -> tuple[Content, bool]:
    """The content without gzip, and whether it was whole."""
    if content[:2] != b"\x1f\x8b":
        return content, True
    data, packed = bytearray(), io.BytesIO(content)
    try:
        with gzip.open(packed) as stream:
            while chunk := stream.read1(_CHUNK):
                data += chunk
                limits.check_size(len(data), limit, "unpacked, it")
                if len(data) > limits.GZIP_ALLOWANCE + packed.tell() * limits.GZIP_RATIO:
                    raise limits.LimitError(f"it unpacks to more than the limit of {limits.GZIP_RATIO} times its size")
    except EOFError:
        return data, False
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"its gzip data is damaged ({error})") from error
    return data, True


def as_utf8(content: Content) -> Content:
    """Converts UTF-16, which PowerShell's `>` writes, and UTF-32. Other content is not copied: it may be gigabytes."""
    encoding = json.detect_encoding(bytes(content[:4]))
    return content if encoding.startswith("utf-8") else str(content, encoding, "replace").encode()


def as_text(content: Content) -> str:
    head = bytes(content[:4096])
    if any(head.startswith(mark, offset) for offset, mark in _ARCHIVES):
        raise InputError("it is an archive; unpack it and give the folder")
    if head.count(b"\0") > len(head) // 200:
        raise InputError("it is not text")
    limits.check_size(len(content), limits.TEXT_BYTES, "this text")
    try:
        text = str(content, "ascii")
    except UnicodeDecodeError:
        text = _decoded(bytes(content))
    has_lines = "\n" in text and _NOT_SPACE.search(text, text.index("\n"))
    return text if has_lines else text.replace("\r", "\n")


def _decoded(data: bytes) -> str:
    # It is slow to import, and most files are ASCII.
    from charset_normalizer import from_bytes

    # The threshold is off because logs are not prose, and would be rejected as noise.
    match = from_bytes(data, cp_isolation=["utf_8", "cp1252"], threshold=1, preemptive_behaviour=False).best()
    return str(data, "utf-8-sig", "replace") if match is None else str(match)
