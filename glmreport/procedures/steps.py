"""The record that each step of model building leaves in `Fit.steps`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import pandas as pd

from glmreport.display.result import Block, Result
from glmreport.model import Exhibit, Fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Step(Result):
    """What one step of model building did."""

    _name: str  # as it reads inside a sentence
    _table: pd.DataFrame
    _blocks: Sequence[Block]
    _: KW_ONLY
    _section: str = "building"  # of the report
    _caption: str = ""  # of its plot
    _is_printed: bool = True  # in the summary
    notes: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """The step's numbers."""
        return self._table.copy()

    def blocks(self) -> Sequence[Block]:
        return self._blocks

    def _exhibit(self) -> Exhibit:
        return Exhibit(self._name, self._section, lambda: self, self._caption, self._is_printed)


@dataclass(frozen=True, eq=False, repr=False)
class PlottedStep(Step):
    """What one step of model building did, with a picture."""

    _draw: Callable[..., "Axes"]

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None) -> "Axes":
        """Draw it, on new axes unless some are given, under the name `label`."""
        return self._draw(ax, label)


class BuiltInSteps(Fitted):
    """A model whose summary and report show its `steps`."""

    def exhibits(self) -> Iterator[Exhibit]:
        return (step._exhibit() for step in self.steps.values() if isinstance(step, Step))
