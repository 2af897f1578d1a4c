"""The folders that ship with hpsearch."""

from pathlib import Path


def bundled_folder(name: str) -> Path:
    """`data` or `searches`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
