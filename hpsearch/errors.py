"""The failures that hpsearch explains to its users."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the remedy."""


class TooLarge(InputError):
    """A network has more weights, or a larger batch, than the limits allow."""


class Diverged(ArithmeticError):
    """Training reached a loss that is not finite."""


class NoCandidateFitted(ValueError):
    """A search ended with no candidate that could win. The message gives the cause."""


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """A sentence, with its leading space, that offers the likely spelling, if one is near."""
    spellings = {str(name).casefold(): name for name in known}
    nearest = get_close_matches(str(word).casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
