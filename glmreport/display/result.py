"""What every result shares: notes, and printing in a terminal and in a notebook."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from inspect import isfunction
from typing import TYPE_CHECKING

from glmreport.display.hints import with_hints
from glmreport.display.table import Table, plain_text

Block = Table | str


class Caution(str):
    """A note that puts more than its own result in doubt, and so belongs on page one."""


class Result(ABC):
    """Base of the frozen dataclasses that users get. Declare them with `repr=False, eq=False`."""

    if TYPE_CHECKING:

        @property
        def notes(self) -> tuple[str, ...]:
            """What a reader must know. A subclass makes it a field or a property."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isfunction(member) and not name.startswith("_"):
                setattr(cls, name, with_hints(member, is_method=True))

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The tables and sentences that show this result, without its notes."""

    def __repr__(self) -> str:
        parts = [
            textwrap.fill(plain_text(block), 100) if isinstance(block, str) else str(block)
            for block in self.blocks()
        ]
        notes = [
            textwrap.fill(f"Note: {plain_text(note)}", 100, subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))

    def _repr_html_(self) -> str:
        from glmreport.display.html import environment

        template = environment().get_template("notebook.html")
        return template.render(blocks=self.blocks(), notes=self.notes)
