"""From a path to the bytes of a table, and from bytes to UTF-8."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import chardet
import charset_normalizer
import pyarrow as pa

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.names import listed

ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
DECOMPRESSORS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
DAMAGE = (OSError, EOFError, BadZipFile, lzma.LZMAError, zlib.error, RuntimeError)


def unpack(path: Path) -> bytes:
    """The file's content, decompressed. The form is told by the content, not by the name."""
    try:
        limits.check_limit(str(path), path.stat().st_size, limits.MAX_BYTES, "bytes")
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _read_within_limit(file, path)
        for signature, decompress in DECOMPRESSORS.items():
            if data.startswith(signature):
                return _read_within_limit(decompress(BytesIO(data)), path)
        return _unzip(data, path) if data.startswith(ZIP) else data
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except DAMAGE as error:
        raise InputError(f"{path} cannot be read: {error}.") from error


def _read_within_limit(stream: Any, path: Path) -> bytes:
    content = BytesIO()
    while piece := stream.read(2**24):
        content.write(piece)
        if content.tell() > limits.MAX_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {limits.MAX_BYTES:,} bytes. "
                "Use fewer rows or columns."
            )
    return content.getvalue()


def _unzip(data: bytes, path: Path) -> bytes:
    archive = ZipFile(BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(str(path), size, limits.MAX_BYTES, "bytes when unpacked")
    if WORKBOOK_PARTS & set(archive.namelist()):
        return data
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files ({listed(names)}). Unpack the table.")
    content = _read_within_limit(archive.open(names[0]), path)
    if content.startswith(ZIP) and not WORKBOOK_PARTS & set(ZipFile(BytesIO(content)).namelist()):
        raise InputError(f"{path} holds another archive. Unpack the table.")
    return _unzip(content, path) if content.startswith(ZIP) else content


def decode_text(data: bytes, source: str, encoding: str | None = None) -> str:
    """A file's bytes as text. `source` names the file in messages."""
    encoding = encoding or detect_encoding(data)
    if encoding is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252.")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} cannot be read: {error}.") from error


def detect_encoding(data: bytes) -> str | None:
    # A table has too few letters to tell other code pages apart.
    likely = ["ascii", "UTF-8", "UTF-8-SIG", "UTF-16", "cp1252"]
    return chardet.detect(data, max_bytes=max(len(data), 1), include_encodings=likely)["encoding"]


def to_utf8(data: bytes, encoding: str | None, path: Path) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it had."""
    encoding = encoding or _encoding_of(data, path)
    try:
        if not (encoding == "ascii" and data.isascii()):
            data = data.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path} cannot be read: {error}. Give its --encoding.") from error
    return data.removeprefix(codecs.BOM_UTF8), encoding


def _encoding_of(data: bytes, path: Path) -> str:
    if data.isascii() and b"\0" not in data[:100]:  # a guess would copy a large file twice
        return "ascii"
    # A table has too few letters to tell code pages apart, so the commonest come first.
    ranked = ("ascii", "utf_8", "cp1252")
    matches = charset_normalizer.from_bytes(data, preemptive_behaviour=False)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise InputError(
            f"{path} is not delimited text, a workbook or Parquet. If it is text, give --encoding."
        )
    return next((name for name in ranked if name in fitting), fitting[0])
