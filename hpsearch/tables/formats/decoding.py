"""From bytes to text."""

import codecs
from collections.abc import Collection

import chardet

from hpsearch.errors import InputError

# A table has too few letters to tell other code pages apart, unless a model knows its labels.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
CODE_PAGES = [
    *(f"cp{number}" for number in (1252, 1250, 1251, *range(1253, 1259), 874, 932, 949, 950)),
    *(f"cp{number}" for number in (437, 850, 852, 866)),
    *(f"iso8859_{part}" for part in range(1, 17) if part != 12),
    *("gb18030", "euc_jp", "big5hkscs", "johab", "koi8_r", "koi8_u", "mac_roman", "mac_latin2"),
]
SAMPLE_BYTES = 200_000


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
    if data.startswith(codecs.BOM_UTF8):  # then a stray byte is damage, not another encoding
        return "utf-8"
    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    return found and found.lower()


def encoding_of_samples(data: bytes, samples: Collection[str], likely: str) -> str:
    """The encoding in which the data holds the most of these texts. A tie goes to `likely`."""

    def n_found(encoding: str) -> int:
        try:  # not as final, since the sample may end within a character
            text = codecs.getincrementaldecoder(encoding)().decode(data[:SAMPLE_BYTES])
        except UnicodeError:
            return 0
        return sum(sample in text for sample in samples)

    return likely if n_found(likely) == len(samples) else max([likely, *CODE_PAGES], key=n_found)
