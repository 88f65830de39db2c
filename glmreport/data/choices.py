"""The user's answers to what a column leaves open."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

# The decimal mark of a file that may use either, so that even 1.234 is in doubt.
EITHER_MARK = "either"


class Parsing(NamedTuple):
    """The options of `read` that say how to parse a file."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    summary_rows: str | None = None


@dataclass(frozen=True)
class Choices:
    """The options of `read` that concern values. `read` documents each."""

    na: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    ignore_case: tuple[str, ...] = ()
    decimal: str | None = None
    dates: str | None = None
    # Values that na= named for a column, which may since have been renamed to the one in hand.
    unsure: tuple[float, ...] = ()
    # CSV and sheets have only text to say "missing" with; a frame's text is more likely meant.
    untyped: bool = False
    subject: str = "data"  # what a message calls the first argument of `read`

    def missing_in(self, name: str) -> list[str]:
        return _applying_to(name, self.na)

    def kept_in(self, name: str) -> list[str]:
        return _applying_to(name, self.keep)

    def call(self, option: str, value: object) -> str:
        """The call that a message offers as the remedy."""
        return f"gr.read({self.subject}, {option}={value!r})"

    def updated(self, later: Self) -> Self:
        """These answers together with later ones."""
        return replace(
            later,
            na=self.na + later.na,
            keep=self.keep + later.keep,
            numeric=tuple(name for name in self.numeric if name not in later.text) + later.numeric,
            ignore_case=self.ignore_case + later.ignore_case,
            decimal=later.decimal or self.decimal,
            dates=later.dates or self.dates,
            untyped=self.untyped,
        )


def _applying_to(name: str, entries: tuple[str, ...]) -> list[str]:
    """`age=999` is the value 999 in column `age` alone; any other entry holds for every column."""
    return [re.sub(rf"^{re.escape(name)}\s*=", "", entry).strip() for entry in entries]
