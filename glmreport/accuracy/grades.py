"""Words for an AUC, and a way to print it that never contradicts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import pandas as pd

from glmreport.accuracy.intervals import Interval
from glmreport.display import numbers
from glmreport.display.hints import with_hints
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError, check_choice

# "apparent": a model on its own rows. "validated": on rows it had not seen. None: no model.
Kind = Literal["apparent", "validated"] | None

APPARENT_NOTE = (
    "This is apparent performance: the model is judged on the data that it was fitted to, which "
    "flatters it. cross_validate() estimates how it does on new data."
)
_ROUNDING = 1e-12  # an area of exactly 0.8 may be computed a hair below it


@dataclass(frozen=True)
class Band:
    lower: float  # included
    label: str
    letter: str | None = None

    def __str__(self) -> str:
        return f"{self.letter}, {self.label}" if self.letter else self.label


@dataclass(frozen=True)
class Scale:
    name: str
    bands: tuple[Band, ...]  # from the best down to one that starts at 0

    def __str__(self) -> str:
        return self.name

    def band(self, auc: float) -> Band:
        return next((b for b in self.bands if auc >= b.lower - _ROUNDING), self.bands[-1])

    def ranges(self) -> list[str]:
        """The AUCs that each band covers, in words."""
        edges = [f"{band.lower:g}" for band in self.bands]
        tops = ["1", *(f"under {edge}" for edge in edges[:-2])]
        closed = [numbers.interval(*pair) for pair in zip(edges[:-1], tops, strict=False)]
        return [*closed, f"under {edges[-2]}" if closed else "0 to 1"]


ScaleLike = str | Scale | Mapping[Any, Any]

_WORSE = Band(0.0, "worse than chance")
_EDGES = (0.9, 0.8, 0.7, 0.6, 0.5)
_ACADEMIC = map(Band, _EDGES, ("excellent", "good", "fair", "poor", "fail"), "ABCDF")
_DESCRIPTIVE = map(Band, _EDGES, ("excellent", "very good", "good", "average", "poor"))
SCALES = {
    "academic": Scale("academic", (*_ACADEMIC, _WORSE)),
    "descriptive": Scale("descriptive", (*_DESCRIPTIVE, _WORSE)),
}


def as_scale(scale: ScaleLike) -> Scale:
    """A scale by name, or from a mapping between labels and the lower edges of their bands."""
    if isinstance(scale, Scale):
        return scale
    if not isinstance(scale, Mapping):
        check_choice("scale", scale, SCALES)
        return SCALES[scale]
    pairs = [pair[::-1] if isinstance(pair[0], str) else pair for pair in scale.items()]
    valid = all(_is_area(edge) and isinstance(label, str) for edge, label in pairs)
    if not pairs or not valid or len({edge for edge, _ in pairs}) < len(pairs):
        raise GlmReportError(
            "A scale of your own pairs each label with its own lower edge from 0 to 1, "
            "as in scale={'useful': 0.75, 'weak': 0.5}."
        )
    bands = [Band(float(edge), label) for edge, label in sorted(pairs, reverse=True)]
    if bands[-1].lower > 0.5:
        bands.append(Band(0.5, f"below {bands[-1].label}"))
    if bands[-1].lower > 0:
        bands.append(_WORSE)
    return Scale("custom", tuple(bands))


def _is_area(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def format_auc(auc: float, scale: ScaleLike = "academic", decimals: int = 2) -> str:
    """An AUC with as many more decimals as keep it in its band, and short of 1 unless it is 1."""
    bands = as_scale(scale)
    for places in range(decimals, 13):
        shown = round(auc, places)
        if bands.band(shown) == bands.band(auc) and (shown < 1 or auc > 1 - _ROUNDING):
            return numbers.fixed(auc, places)
    return numbers.fixed(auc, decimals)


def format_aucs(
    areas: Sequence[float], scale: ScaleLike = "academic", decimals: int = 2
) -> list[str]:
    """With the same decimals. The last is an upper bound, which may be rounded up to 1."""
    for places in range(decimals, 13):
        texts = [format_auc(each, scale, places) for each in areas]
        if round(areas[-1], places) == 1:
            texts[-1] = numbers.fixed(1, places)
        if all(len(text) <= places + 2 for text in texts):
            break
    return texts


def format_auc_interval(bounds: Interval, scale: ScaleLike = "academic", decimals: int = 2) -> str:
    return numbers.interval(*format_aucs(bounds, scale, decimals))


@dataclass(frozen=True, eq=False, repr=False)
class Grade(Result):
    """An AUC's band on a named scale, with the bands that its interval reaches."""

    auc: float
    interval: Interval | None
    bands: Scale
    kind: Kind = None
    level: float = 0.95

    @property
    def scale(self) -> str:
        """The scale's name."""
        return self.bands.name

    @property
    def band(self) -> Band:
        """The band that holds the AUC."""
        return self.bands.band(self.auc)

    @property
    def label(self) -> str:
        """The band's word, such as "good"."""
        return self.band.label

    @property
    def letter(self) -> str | None:
        """The band's letter, if the scale has letters."""
        return self.band.letter

    @property
    def span(self) -> tuple[str, str] | None:
        """The labels of the worst and best grades that the interval reaches."""
        if self.interval is None:
            return None
        return self.bands.band(self.interval[0]).label, self.bands.band(self.interval[1]).label

    @property
    def includes_chance(self) -> bool:
        """Whether the interval includes 0.5."""
        return self.interval is not None and self.interval[0] <= 0.5 <= self.interval[1]

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know."""
        chance = "The interval includes 0.5: these data cannot tell this result from chance."
        notes = {APPARENT_NOTE: self.kind == "apparent", chance: self.includes_chance}
        return tuple(note for note, applies in notes.items() if applies)

    def auc_text(self, decimals: int = 2) -> str:
        """`0.86 (95% CI 0.60 to 0.96)`."""
        if self.interval is None:
            return format_auc(self.auc, self.bands, decimals)
        text, *bounds = format_aucs((self.auc, *self.interval), self.bands, decimals)
        return f"{text} ({numbers.confidence(self.level)} CI {numbers.interval(*bounds)})"

    def span_text(self) -> str:
        """`poor to excellent`, or one label if the interval stays in its band."""
        return " to ".join(dict.fromkeys(self.span or ()))

    def sentence(self) -> str:
        """The AUC and its grade, in words."""
        subject = f"{self.kind.capitalize()} AUC" if self.kind else "AUC"
        text = f"{subject} {self.auc_text()}: {self.band} on the {self.scale} scale."
        if self.span is None or self.span[0] == self.span[1]:
            return text
        return f"{text} The interval runs from {self.span_text()}."

    def table(self) -> pd.DataFrame:
        """A row for each band of the scale."""
        lower = [band.lower for band in self.bands.bands]
        return pd.DataFrame(
            {
                "lower": lower,
                "upper": [1.0, *lower[:-1]],
                "letter": [band.letter for band in self.bands.bands],
                "label": [band.label for band in self.bands.bands],
                "marked": [band == self.band for band in self.bands.bands],
            }
        )

    def blocks(self) -> Sequence[Block]:
        name = "This result" if self.kind is None else f"This model ({self.kind})"
        return [self.sentence(), grade_table({name: self})]


@with_hints
def grade(
    auc: float,
    scale: ScaleLike = "academic",
    *,
    interval: Interval | None = None,
    kind: Kind = None,
    level: float = 0.95,
) -> Grade:
    """Grade an AUC on the "academic" or "descriptive" scale, or on `{label: lower edge}`."""
    if not _is_area(auc):
        raise GlmReportError(f"An AUC is a number from 0 to 1, not {auc!r}. Pass curve.auc.")
    check_choice("kind", kind, ("apparent", "validated", None))
    if interval is not None and not (
        len(interval) == 2 and all(map(_is_area, interval)) and interval[0] <= interval[1]
    ):
        raise GlmReportError(f"interval={interval!r} must be (lower, upper), from 0 to 1.")
    return Grade(float(auc), interval, as_scale(scale), kind, level)


def grade_table(grades: Mapping[str, Grade]) -> Table:
    """The scale that named grades share, with each beside its band."""
    scale = next(iter(grades.values())).bands
    rows = []
    for band, covers in zip(scale.bands, scale.ranges(), strict=True):
        here = [
            f"{name}: {format_auc(each.auc, scale)}"
            for name, each in grades.items()
            if scale.band(each.auc) == band
        ]
        rows.append(Row((covers, str(band), "; ".join(here)), "marked" if here else "plain"))
    return Table(f"Grades on the {scale} scale", ("AUC", "Grade", ""), rows, text_columns=3)
