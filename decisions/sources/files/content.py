"""The bytes of a file, however it was packed or encoded."""

import codecs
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
_WIDE_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNMARKED_UTF16 = ((re.compile(rb"(?:[^\0]\0){4}"), "utf-16-le"), (re.compile(rb"(?:\0[^\0]){4}"), "utf-16-be"))
_ARCHIVES = ((0, b"PK\x03\x04"), (257, b"ustar"), (0, b"\xfd7zXZ"), (0, b"\x28\xb5\x2f\xfd"), (4, b"1AY&SY"))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts the name of the file in hand before any error."""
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
    data, inflater = bytearray(), zlib.decompressobj(wbits=31)
    # Small steps keep the leftover input, which zlib copies, small too.
    step = 2**14
    for start in range(0, len(content), step):
        pending = bytes(content[start : start + step])
        while pending := pending.lstrip(b"\0") if inflater.eof else pending:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            try:
                data += inflater.decompress(pending)
            except zlib.error as error:
                raise InputError(f"its gzip data is damaged ({error})") from error
            pending = inflater.unused_data
        limits.check_size(len(data), limit, "unpacked, it")
        if len(data) > limits.GZIP_ALLOWANCE + (start + step) * limits.GZIP_RATIO:
            raise limits.LimitError(f"it unpacks to more than the limit of {limits.GZIP_RATIO} times its size")
    return data, inflater.eof


def as_utf8(content: Content) -> Content:
    """PowerShell's `>` writes UTF-16."""
    head = bytes(content[:8])
    marked = (encoding for mark, encoding in _WIDE_ENCODINGS if head.startswith(mark))
    encoding = next(marked, None) or next((name for form, name in _UNMARKED_UTF16 if form.match(head)), None)
    if encoding is None:
        return content
    converted, decoder = bytearray(), codecs.getincrementaldecoder(encoding)(errors="replace")
    for start in range(0, len(content), _CHUNK):
        converted += decoder.decode(content[start : start + _CHUNK]).encode()
    return converted


def as_text(content: Content) -> str:
    head = bytes(content[:4096])
    if any(head.startswith(mark, offset) for offset, mark in _ARCHIVES):
        raise InputError("it is an archive; unpack it and give the folder")
    if head.count(b"\0") > len(head) // 200:
        raise InputError("it is not text")
    limits.check_size(len(content), limits.TEXT_BYTES, "this text")
    try:
        return str(content, "utf-8-sig")
    except UnicodeDecodeError:
        text = str(content, "utf-8-sig", "replace")
    # Text in which no other character decodes is from a Windows editor, not UTF-8 with a cut character.
    return str(content, "cp1252", "replace") if text.replace("\ufffd", "").isascii() else text
