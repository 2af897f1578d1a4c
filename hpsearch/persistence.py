"""What keeps a saved model loadable for good: public names, plain data and a format version."""

from typing import Any, TypeVar

from hpsearch.errors import InputError

FORMAT_VERSION = 1

Named = TypeVar("Named")


def public(definition: Named) -> Named:
    """Pickle a class or function as `hpsearch.<name>`, so that the module behind it may move."""
    definition.__module__ = "hpsearch"
    return definition


class PlainState:
    """Pickles as versioned plain data. List it before `BaseEstimator` among the bases.

    Plain data is None, numbers, strings, bytes, lists, tuples, dicts, NumPy arrays and instances
    of public classes. A class that holds anything else overrides the two private methods.
    """

    def _to_plain(self) -> dict[str, Any]:
        return dict(vars(self))

    def _from_plain(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "state": self._to_plain()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        check_format(saved["format_version"], "This model")
        self._from_plain(saved["state"])


def check_format(version: int, subject: str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{subject} was saved in format {version}, and this hpsearch reads formats up to "
            f"{FORMAT_VERSION}. Upgrade hpsearch."
        )
