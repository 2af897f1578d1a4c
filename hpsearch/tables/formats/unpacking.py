"""From a path to the bytes of a table."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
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
DAMAGE = (OSError, EOFError, BadZipFile, lzma.LZMAError, zlib.error, RuntimeError)


def unpack(path: Path) -> bytes:
    """The file's content, decompressed."""
    try:
        limits.check_limit(str(path), path.stat().st_size, limits.MAX_BYTES, "bytes")
        limits.check_memory(str(path), limits.BYTES_PER_TEXT_BYTE * path.stat().st_size)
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
