"""What is wrong with field data, collected so that one pass can list all of it."""

from collections.abc import Iterable
from dataclasses import dataclass

from standmap.config.trees import Doubt
from standmap.errors import InputError


@dataclass(frozen=True)
class Problem:
    message: str
    stops: bool = True
    """Whether a run would give wrong values if it went on. Otherwise this is a warning."""


def doubt(kind: Doubt, message: str, accepted: Iterable[str]) -> Problem:
    """Something that is nearly always a mistake, but that a user may vouch for."""
    if kind in accepted:
        return Problem(message, stops=False)
    return Problem(f"{message} If the data are right, add `{kind}` to trees.accept.")


def settle(problems: list[Problem]) -> list[str]:
    """Raise one `InputError` for all the problems that stop a run, or return the warnings."""
    if stopping := [problem.message for problem in problems if problem.stops]:
        raise InputError("\n".join(stopping))
    return [problem.message for problem in problems]
