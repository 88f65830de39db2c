"""The refusals and warnings that users see."""

import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral, Real
from typing import TypeVar

from glmreport.terminal import printable

T = TypeVar("T")

_WARNING_FILTERS = threading.RLock()


class GlmReportError(ValueError):
    """A refusal. Its message is one line that names the cause and the fix."""

    def __str__(self) -> str:
        return printable(super().__str__())


class NotOffered(GlmReportError):
    """This kind of model cannot give that result. A report leaves it out."""


class NotOnPartitions(NotOffered):
    """Something that needs all the rows at once was asked of data in partitions."""

    def __init__(self, what: str, fix: str = "Fit a sample in memory for it.") -> None:
        super().__init__(what, fix)

    def __str__(self) -> str:
        return printable("{} is not offered on partitioned data. {}".format(*self.args))


class GlmReportWarning(UserWarning):
    """Something that the user must know although the result stands."""

    def __str__(self) -> str:
        return printable(super().__str__())


def warn(message: str) -> None:
    """A warning that points at the user's own line, however deep the call that gives it."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("glmreport."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GlmReportWarning, stacklevel=level)


def offered(call: Callable[..., T], *arguments: object) -> T | None:
    """The call's result, or None if this kind of model has none."""
    try:
        return call(*arguments)
    except NotOffered:
        return None


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Threads take turns, or one would put back another's filters and so leave them for good."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield


def quoted(values: Iterable[object], limit: int = 8) -> str:
    """List values for a message, cut short where there are many."""
    items = [repr(value) if isinstance(value, str) else str(value) for value in values]
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def close_names(name: str, names: Iterable[str]) -> list[str]:
    """The names that `name` may be a slip for."""
    folded = {candidate.casefold(): candidate for candidate in names}
    return [folded[match] for match in get_close_matches(name.casefold(), folded)]


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise GlmReportError(f"{option}={value!r} is not known. Use one of {quoted(choices, 20)}.")


def check_fraction(option: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise GlmReportError(
            f"{option}={value!r} must be a number between 0 and 1, not either end."
        )


def check_count(option: str, value: object, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise GlmReportError(f"{option}={value!r} must be a whole number, {least} or more.")
    if most is not None and int(value) > most:
        raise GlmReportError(f"{option}={value} is past the limit. Use {most:,} or fewer.")


def check_names(names: Iterable[object]) -> None:
    for name in names:
        if not (isinstance(name, str) and name.strip()):
            raise GlmReportError(f"{name!r} is no name. Give text, as in {{'Crude': a, ...}}.")
