"""Declaring a hyperparameter once, as a field of a dataclass, and reporting its problems.

Its checks, canonical spelling, inactivity, and its place in signatures and docstrings all follow
from that field. `DNNParams` and `TrainingOptions` hold the declarations.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum, auto
from functools import cache
from inspect import Parameter
from textwrap import fill
from typing import Any, Literal, Self

from hpsearch.errors import InputError, TooLarge
from hpsearch.estimators.params.domains import Domain

EstimatorType = Literal["classifier", "regressor"]
REQUIRED = Parameter.empty


class ProblemKind(Enum):
    UNKNOWN_NAME = auto()  # wrong whatever its value
    BAD_VALUE = auto()  # wrong whatever the other parameters
    BAD_COMBINATION = auto()
    TOO_LARGE = auto()


@dataclass(frozen=True)
class ParamProblem:
    """What is wrong with some parameters, as data that a search can act on."""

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


@dataclass(frozen=True)
class Declaration:
    default: Any
    domain: Domain
    doc: str
    # The next two are functions of the whole set of parameters.
    inactive: Callable[[Any], bool] | None = None  # whether the value has no effect
    expanded: Callable[[Any], Any] | None = None  # the value, spelt out with the others' help
    part_of: str | None = None  # the parameter whose expanded value includes this one's
    only: EstimatorType | None = None


def param(default: Any, domain: Domain, doc: str, **details: Any) -> Any:
    """A dataclass field that declares a hyperparameter. `details` are those of `Declaration`."""
    declaration = Declaration(default, domain, doc, **details)
    return field(
        default=MISSING if default is REQUIRED else default, metadata={"declaration": declaration}
    )


@dataclass(frozen=True)
class DeclaredParams:
    """A set of declared hyperparameters, with each value in its domain's canonical spelling."""

    @classmethod
    @cache
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["declaration"] for each in fields(cls)}

    @classmethod
    def value_problems(cls, given: Mapping[str, Any]) -> list[ParamProblem]:
        return bad_values(given, {name: each.domain for name, each in cls.declarations().items()})

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From values that have no problems. The others take their defaults."""
        declared = cls.declarations()
        values = {
            name: declared[name].domain.canonical(given[name]) for name in given if name in declared
        }
        return cls(**cls._canonical_defaults() | values)

    @classmethod
    @cache
    def _canonical_defaults(cls) -> dict[str, Any]:
        optional = (item for item in cls.declarations().items() if item[1].default is not REQUIRED)
        return {name: each.domain.canonical(each.default) for name, each in optional}

    def inactive(self) -> set[str]:
        """The names whose values have no effect beside the others."""
        declarations = self.declarations().items()
        return {name for name, each in declarations if each.inactive and each.inactive(self)}

    def canonical(self, name: str) -> tuple[str, Any]:
        """A name and a value that are equal for all spellings with the same effect."""
        name = self.declarations()[name].part_of or name
        expanded = self.declarations()[name].expanded
        return name, expanded(self) if expanded else getattr(self, name)

    @classmethod
    def signature_parameters(cls, names: Iterable[str], kind: Any) -> list[Parameter]:
        types, declared = {each.name: each.type for each in fields(cls)}, cls.declarations()
        return [
            Parameter(name, kind, default=declared[name].default, annotation=types[name])
            for name in names
        ]

    @classmethod
    def numpydoc(cls, names: Iterable[str]) -> str:
        """Entries for the Parameters section of a docstring."""
        lines = []
        for name in names:
            each = cls.declarations()[name]
            lines.append(name if each.default is REQUIRED else f"{name} : default={each.default!r}")
            text = f"{each.doc} It is {each.domain.description}."
            lines.append(fill(text, 96, initial_indent="    ", subsequent_indent="    "))
        return "\n".join(lines)


def without_prefix(prefix: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters whose names have this prefix, with it removed."""
    return {name.removeprefix(prefix): params[name] for name in params if name.startswith(prefix)}
