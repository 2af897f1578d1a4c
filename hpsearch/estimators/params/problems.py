"""What can be wrong with parameters, as data that a search can act on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from hpsearch.errors import InputError, TooLarge
from hpsearch.estimators.params.domains import Domain


class ProblemKind(Enum):
    UNKNOWN_NAME = auto()  # wrong whatever its value
    BAD_VALUE = auto()  # wrong whatever the other parameters
    BAD_COMBINATION = auto()
    TOO_LARGE = auto()


@dataclass(frozen=True)
class ParamProblem:
    kind: ProblemKind
    names: tuple[str, ...]  # of the parameters concerned
    message: str


def unknown_name(name: str, message: str) -> ParamProblem:
    return ParamProblem(ProblemKind.UNKNOWN_NAME, (name,), message)


def bad_combination(*names: str, message: str) -> ParamProblem:
    return ParamProblem(ProblemKind.BAD_COMBINATION, names, message)


def bad_values(values: Mapping[str, Any], domains: Mapping[str, Domain]) -> list[ParamProblem]:
    """A problem for each value that has a domain and lies outside it."""
    return [
        ParamProblem(ProblemKind.BAD_VALUE, (name,), domains[name].refusal(name, value))
        for name, value in values.items()
        if name in domains and not domains[name].contains(value)
    ]


def refuse(problems: Iterable[ParamProblem]) -> None:
    """Raise one error that lists all the problems, if there are any."""
    if problems := list(problems):
        only_size = all(problem.kind is ProblemKind.TOO_LARGE for problem in problems)
        error = TooLarge if only_size else InputError
        raise error("\n".join(problem.message for problem in problems))
