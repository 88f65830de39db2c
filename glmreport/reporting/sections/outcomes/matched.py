"""Matched sets, which give odds ratios and a ranking within each set, but no risks."""

from collections.abc import Iterator

from glmreport.display.numbers import count, counted
from glmreport.reporting.blocks import KeyFigure
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.validation import Validation


class MatchedAnalysis(Analysis):
    scale = "odds"

    @property
    def _sets(self) -> int:
        assert self.model.rows.matched is not None
        return int(self.model.rows.matched.max()) + 1

    @property
    def modelled(self) -> str:
        return f"the within-set odds of {self.target}"

    def outcome_sentence(self) -> str:
        cases, controls = self.model.outcome_counts
        return (
            f"There are {counted(cases, 'case')} of {self.target} and "
            f"{counted(controls, 'control')}, in {counted(self._sets, 'matched set')}."
        )

    def size_figures(self) -> list[KeyFigure]:
        cases = counted(self.model.outcome_counts[0], "case")
        return [*super().size_figures(), ("Matched sets", count(self._sets), cases)]

    def measures_footnote(self, validation: Validation) -> str:
        return (
            "The share of pairs of a case and a control from one set in which the model ranks the "
            "case higher. Chance gives 0.5."
        )

    def methods(self, validation: Validation | None) -> Iterator[str]:
        yield "The model has no absolute risks, so ROC curves and calibration are left out."
