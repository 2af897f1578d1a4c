"""What tells one hpsearch from another, where a checkout changes and its version does not."""

from hashlib import sha256
from pathlib import Path

_ROOMS_OF_A_FIT = ("description", "engine", "keras_side", "estimators", "tables", "features")


def _digest_of_rooms() -> str:
    package = Path(__file__).parents[1]
    files = [file for room in _ROOMS_OF_A_FIT for file in sorted((package / room).rglob("*.py"))]
    return sha256("".join(file.read_text(encoding="utf-8") for file in files).encode()).hexdigest()


FITTING_CODE = _digest_of_rooms()
