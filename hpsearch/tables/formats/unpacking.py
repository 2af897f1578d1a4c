"""From a path to the bytes of a table, and from bytes to text."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Collection
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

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
BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",  # first, as one starts with UTF-16's
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
CODE_PAGES = [
    *(f"cp{number}" for number in (1252, 1250, 1251, *range(1253, 1259), 874, 932, 949, 950)),
    *(f"cp{number}" for number in (437, 850, 852, 866)),
    *(f"iso8859_{part}" for part in range(1, 17) if part != 12),
    *("gb18030", "euc_jp", "big5hkscs", "johab", "koi8_r", "koi8_u", "mac_roman", "mac_latin2"),
]
SAMPLE_BYTES = 200_000
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
DAMAGE = (OSError, EOFError, BadZipFile, lzma.LZMAError, zlib.error, RuntimeError)


def unpack(path: Path) -> bytes:
    """The file's content, decompressed."""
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


def decode_text(
    data: bytes, source: str, encoding: str | None = None, remedy: str = "Save it as UTF-8."
) -> str:
    """A file's bytes as text. `source` names the file in the error, which ends with `remedy`."""
    try:
        return data.decode(encoding or detect_encoding(data) or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} cannot be read: {error}. {remedy}") from error


def detect_encoding(data: bytes) -> str | None:
    """The likely encoding, in lower case; None if the bytes are not text."""
    for marks, encoding in BYTE_ORDER_MARKS.items():
        if data.startswith(marks):
            return encoding
    start = data[:4096]
    encoding = _unmarked_utf16(start) or _utf8_or_code_page(data)
    text = start.decode(encoding, errors="replace")
    return None if len(CONTROL_CHARACTER.findall(text)) > len(text) / 100 else encoding


def encoding_of_samples(data: bytes, samples: Collection[str], likely: str) -> str:
    """The encoding in which the data holds the most of these texts. A tie goes to `likely`."""

    def n_found(encoding: str) -> int:
        try:  # not as final, since the sample may end within a character
            text = codecs.getincrementaldecoder(encoding)().decode(data[:SAMPLE_BYTES])
        except UnicodeError:
            return 0
        return sum(sample in text for sample in samples)

    return likely if n_found(likely) == len(samples) else max([likely, *CODE_PAGES], key=n_found)


def _unmarked_utf16(start: bytes) -> str | None:
    """In UTF-16, digits and delimiters have a zero byte, which is always on the same side."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) <= max(len(start) / 50, 4 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _utf8_or_code_page(data: bytes) -> str:
    try:
        data.decode("utf-8")
    except UnicodeError:
        return "cp1252"  # a table has too few letters to tell code pages apart
    return "utf-8"
