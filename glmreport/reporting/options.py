"""A report's options, checked."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from glmreport.accuracy.grades import ScaleLike, as_scale
from glmreport.accuracy.options import share_list
from glmreport.display.numbers import confidence
from glmreport.errors import (
    GlmReportError,
    check_choice,
    check_count,
    check_fraction,
    close_names,
    quoted,
)
from glmreport.inference.effects.strata import listed_names, value_text
from glmreport.inference.estimates.coefficients import checked_unit

SECTIONS = {
    "summary": "Summary",
    "exposure": "Effect of the exposure",
    "data": "Data",
    "size": "Sample size",
    "comparison": "Comparison",
    "building": "Model building",
    "coefficients": "Estimates",
    "equation": "Fitted equation",
    "curves": "Fitted curves",
    "fit": "Fit",
    "roc": "Discrimination",
    "cutoffs": "Cutoffs",
    "calibration": "Calibration and net benefit",
    "validation": "Validation",
    "subgroups": "Subgroups",
    "diagnostics": "Diagnostics",
    "methods": "Methods",
    "appendix": "Appendix",
    "checklist": "Reporting checklist",
}
# The options that give something for each column: what, its type, and an example.
_BY_COLUMN: dict[str, tuple[str, type, str]] = {
    "labels": ("text by column", str, "{'age': '...'}"),
    "units": ("text by column", str, "{'age': 'years'}"),
    "per": ("a step by column", object, "{'age': 10, 'bmi': 'sd'}"),
    "value_labels": ("text by column and value", Mapping, "{'arm': {0: 'placebo', 1: 'drug'}}"),
}


@dataclass(frozen=True)
class Options:
    purpose: str | None = None
    exposure: str = ""
    subgroups: Sequence[str] = ()
    title: str | None = None
    author: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    names: Sequence[str] = ()
    subjects: str = "observations"
    per: Mapping[str, float | str] = field(default_factory=dict)
    level: float = 0.95
    intervals: str | None = None
    sections: tuple[str, ...] | None = None
    scale: ScaleLike = "academic"
    cutoff: Any = None  # a risk, a test's value, or the name of a rating
    thresholds: tuple[float, ...] | None = None
    prevalence: float | None = None
    paper: str = "A4"
    templates: Path | None = None
    figures: str | PathLike[str] | None = None
    seed: int = 0

    @property
    def percent(self) -> str:
        return confidence(self.level)

    @property
    def ci(self) -> str:
        return f"{self.percent} CI"

    @property
    def alpha(self) -> float:
        """The p-value below which an interval leaves out "no effect"."""
        return round(1 - self.level, 12)

    def has(self, section: str) -> bool:
        return self.sections is None or section in self.sections


def read_options(given: Mapping[str, Any], columns: Collection[str]) -> Options:
    chosen = {name: value for name, value in given.items() if value is not None}
    for name in chosen.keys() & {"title", "author", "exposure", "subjects"}:
        if not isinstance(chosen[name], str):
            raise GlmReportError(f"{name}= must be text, not {chosen[name]!r}.")
    for name in chosen.keys() & _BY_COLUMN:
        _check_by_column(name, chosen[name], columns)
    if "exposure" in chosen:
        chosen.setdefault("purpose", "explain")
    readers: dict[str, Any] = {
        "sections": _sections,
        "paper": _paper,
        "templates": _folder,
        "subgroups": _subgroups,
        "names": _names,
        "thresholds": _thresholds,
        "per": _per,
        "value_labels": _value_labels,
    }
    options = Options(**chosen | {n: read(chosen[n]) for n, read in readers.items() if n in chosen})
    as_scale(options.scale)
    check_count("seed", options.seed, least=0)
    if options.prevalence is not None:
        check_fraction("prevalence", options.prevalence)
    check_fraction("level", options.level)
    if options.intervals is not None:
        check_choice("intervals", options.intervals, ("wald", "profile"))
    _check_purpose(options)
    return options


def _check_purpose(options: Options) -> None:
    if options.purpose is not None:
        check_choice("purpose", options.purpose, ("explain", "predict"))
    if options.purpose == "explain" and not options.exposure:
        raise GlmReportError("purpose='explain' needs the column of interest, as exposure='arm'.")
    if options.exposure and options.purpose != "explain":
        raise GlmReportError("exposure= makes a report that explains. Leave it or purpose= out.")
    if options.subgroups and options.purpose is None:
        raise GlmReportError(
            "subgroups= needs exposure=, for its effect in each, or purpose='predict', for the "
            "model's performance in each."
        )
    if options.exposure and (options.cutoff is not None or options.thresholds):
        raise GlmReportError(
            "A report of an exposure's effect has no cutoff= or thresholds=. Leave them out."
        )


def _subgroups(given: Any) -> list[str]:
    try:
        return listed_names(given)
    except GlmReportError:
        raise GlmReportError("subgroups= names columns, as in ['sex', 'site'].") from None


def _names(given: object) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [None]
    if not all(isinstance(n, str) and n.strip() for n in names) or len(set(names)) < len(names):
        raise GlmReportError("names= lists a different name for each model, as ['Crude', 'Full'].")
    return list(map(str, names))


def _thresholds(given: object) -> tuple[float, ...]:
    found = sorted({*map(float, share_list("thresholds", given))})
    if len(found) < 2 or found[-1] == 1:
        raise GlmReportError(
            "thresholds= gives two or more probabilities under 1, such as the range (0.05, 0.3)."
        )
    return tuple(found)


def _check_by_column(option: str, given: object, columns: Collection[str]) -> None:
    what, kind, example = _BY_COLUMN[option]
    if not isinstance(given, Mapping) or not all(isinstance(x, kind) for x in given.values()):
        raise GlmReportError(f"{option}= gives {what}, as in {option}={example}.")
    for name in given:
        _check_known(name, columns, f"For {option}=, there is no variable")


def _per(given: Mapping[str, Any]) -> dict[str, float | str]:
    for name, step in given.items():
        if step != "sd" and checked_unit(name, step) < 0:
            raise GlmReportError(f"per= gives {step!r} for {name!r}. Give a positive step.")
    return dict(given)


def _value_labels(given: Mapping[str, Mapping[Any, str]]) -> dict[str, dict[str, str]]:
    """By each value as it is printed, so that 1, 1.0 and "1" are the same."""
    for name, texts in given.items():
        if len({text for text in texts.values() if isinstance(text, str)} - {""}) < len(texts):
            raise GlmReportError(f"Each value of {name!r} needs a label of its own, as text.")
    return {
        name: {value_text(value): text for value, text in texts.items()}
        for name, texts in given.items()
    }


def _check_known(name: object, known: Collection[str], lead: str) -> None:
    if name not in known:
        close = close_names(str(name), known)
        remedy = f"Did you mean {quoted(close)}?" if close else f"Use {quoted(known, 25)}."
        raise GlmReportError(f"{lead} {name!r}. {remedy}")


def _sections(given: object) -> tuple[str, ...]:
    listed = given.split(",") if isinstance(given, str) else given
    names = [str(each).strip().lower() for each in listed] if isinstance(listed, Iterable) else []
    if not names:
        raise GlmReportError(f"sections= lists one or more of {quoted(SECTIONS, 25)}.")
    for name in names:
        _check_known(name, SECTIONS, "A report has no section")
    return tuple(name for name in SECTIONS if name in names)


def _paper(given: object) -> str:
    paper = given.capitalize() if isinstance(given, str) else given
    check_choice("paper", paper, ("A4", "Letter"))
    return str(paper)


def _folder(given: object) -> Path:
    if isinstance(given, str | PathLike) and os.path.isdir(folder := Path(given).expanduser()):  # noqa: PTH112
        return folder
    raise GlmReportError(
        f"templates={str(given)!r} is not a folder. Name the folder that holds your files."
    )
