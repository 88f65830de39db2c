"""Keep Dask from putting lazy results beside the wrong rows.

Dask joins collections of unrelated origin by shuffling both on the index. Where that repeats, as
when each file counts from 0, rows then meet in any order, and Dask raises nothing.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr._expr import Assign, Blockwise, MaybeAlignPartitions

from glmreport.errors import GlmReportError


def kept_with_its_rows(empty: Any) -> Any:
    """The `meta` of a lazy result that refuses to be computed as part of such a join.

    Dask picks the type of a collection by that of its `meta`, which outlasts `persist`,
    `repartition` and arithmetic. Each of those results thus gets the marker anew.
    """
    return _Series(empty) if empty.ndim == 1 else _DataFrame(empty)


class _Series(pd.Series):
    _constructor = property(lambda _: _Series)
    _constructor_expanddim = property(lambda _: _DataFrame)


class _DataFrame(pd.DataFrame):
    _constructor = property(lambda _: _DataFrame)
    _constructor_sliced = property(lambda _: _Series)


def _marked(meta: Any) -> Any:
    kind = dd.Series if meta.ndim == 1 else dd.DataFrame
    return lambda plan: kind(_WithItsRows(plan))  # type: ignore[no-untyped-call]


dd.get_collection_type.register((_Series, _DataFrame), _marked)  # type: ignore[no-untyped-call]


class _WithItsRows(Blockwise):
    """A marker in Dask's plan. The optimiser shows it what depends on it, and then drops it."""

    _parameters: ClassVar[list[str]] = ["frame"]  # type: ignore[misc]

    @staticmethod
    def operation(frame: Any) -> Any:
        return frame

    def _simplify_up(self, parent: Any, dependents: Mapping[str, Any]) -> None:
        if _is_joined_by_shuffle(self, dependents):
            raise GlmReportError(
                "Dask cannot match these predictions to the rows of another frame. Predict the "
                "very frame that you assign to, as in frame.assign(risk=fit.predict(frame))."
            )

    def _lower(self) -> Any:
        return self.frame

    def __dask_graph__(self) -> Any:
        # Dask before 2026.7 asks a step that is not its own for a graph before lowering the plan.
        return self.lower_completely().__dask_graph__()  # type: ignore[no-untyped-call]


def _is_joined_by_shuffle(step: Any, dependents: Mapping[str, Any]) -> bool:
    """Follows the values through row-by-row steps, until they are a column beside their rows."""
    for reference in dependents.get(step._name, ()):
        user = reference()
        if isinstance(user, MaybeAlignPartitions):
            if user.npartitions > 1 and not user.known_divisions:
                return True
        elif (
            isinstance(user, Blockwise)
            and not isinstance(user, Assign)
            and _is_joined_by_shuffle(user, dependents)
        ):
            return True
    return False
