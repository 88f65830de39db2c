"""The public calls that take several fits, as arguments or in a dict that names them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from glmreport import accuracy, inference, validation
from glmreport.accuracy.comparison.delong import named_curves
from glmreport.display.hints import with_hints
from glmreport.errors import GlmReportError, check_names
from glmreport.fit import Fit
from glmreport.model import Fitted
from glmreport.standalone import BaseModel, ReportOptions, with_report_options, write_report


@with_hints
def compare(*fits: Fit | Mapping[str, Fit], test: str | None = None) -> "inference.Comparison":
    """The analysis of deviance: each model against the one before it, where they are nested."""
    return inference.compare(_models("compare", fits), test=test)


def cross_validate(
    *fits: Fit | Mapping[str, Fit], **options: Any
) -> "validation.ValidationComparison":
    """Cross-validate several models on the same splits. The options are `Fit.cross_validate`'s."""
    return validation.cross_validate_together(_models("cross_validate", fits), **options)


def added_value(
    base: Fit, larger: Fit, *, thresholds: object = None, **options: Any
) -> "validation.AddedValue":
    """What the larger of two nested models of a yes/no outcome adds: by a test, and validated.

    `thresholds` are the risks at which net benefit is compared; by default the event rate. The
    other options are those of `Fit.cross_validate`.
    """
    small, big = _models("added_value", [base, larger])
    return validation.added_value(small, big, thresholds, **options)


@with_hints
@with_report_options
def report(*results: object, to: str | PathLike[str], **options: Unpack[ReportOptions]) -> Path:
    """Write a report of one fit, several fits, or the ROC curves of diagnostic tests."""
    return write_report(_unpacked(results), to, **options)


def _models(call: str, fits: Sequence[object]) -> list[Fitted]:
    found = _unpacked(fits)
    models = [each for each in found if isinstance(each, Fitted)]
    if len(models) < max(len(found), 2):
        raise GlmReportError(
            f"{call}() takes two or more fits from glm(), as in {call}(a, b) or "
            f"{call}({{'Crude': a, 'Adjusted': b}})."
        )
    return models


def _unpacked(results: Sequence[object]) -> list[object]:
    """Fits as their models. A dict on its own gives its fits or curves their names."""
    if len(results) != 1 or not isinstance(named := results[0], Mapping):
        return [result._model if isinstance(result, BaseModel) else result for result in results]
    check_names(named)
    if all(isinstance(each, accuracy.Roc) for each in named.values()):
        return list(named_curves(named))
    return [each._model.named(n) if isinstance(each, Fit) else each for n, each in named.items()]
