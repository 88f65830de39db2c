"""The small frozen objects that set the details of a step."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import TYPE_CHECKING

from glmreport.display.hints import check_options
from glmreport.errors import GlmReportError, check_choice, check_count, check_fraction, quoted
from glmreport.formula import Formula

MIXES = {"lasso": 1.0, "ridge": 0.0, "elastic_net": 0.5}
MOST_FOLDS, MOST_SAMPLES, MOST_IMPUTATIONS = 100, 100_000, 1_000
_ALWAYS = "always= must name terms, as in ['age', 'sex']."


@dataclass(frozen=True, repr=False)
class _Options:
    if not TYPE_CHECKING:  # editors show the fields

        def __new__(cls, *values, **options):
            check_options(f"{cls.__name__}()", options, [each.name for each in fields(cls)])
            return super().__new__(cls)

    def __repr__(self) -> str:
        """The call that makes it, as a report quotes it."""
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        given = (f"{name}={value!r}" for name, value, default in values if value != default)
        return f"gr.{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class Impute(_Options):
    """Multiple imputation of missing predictors.

    m: the imputations; by default 20, or the percentage of incomplete rows if that is more.
    auxiliary: columns outside the formula that help to predict the missing values.
    iterations: of the chain before each imputation; by default as many as it takes to settle.
    """

    m: int | None = None
    auxiliary: Sequence[str] = ()
    iterations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("m", "iterations"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 2, MOST_IMPUTATIONS)
        check_count("seed", self.seed, 0)
        names = _names(
            self.auxiliary, "auxiliary= takes the names of columns, as in ['age', 'bp']."
        )
        vars(self).update(auxiliary=names)


@dataclass(frozen=True, repr=False)
class Penalty(_Options):
    """An elastic net, on glmnet's scale and with its standardisation.

    mix: glmnet's alpha: 1 is the lasso and 0 is ridge.
    strength: glmnet's lambda. By default it is tuned by cross-validation in so many `folds`.
    rule: "min" for the least held-out deviance; "1se" for the strongest within its standard error.
    always: terms that are not penalised.
    """

    mix: float = 1.0
    strength: float | None = None
    rule: str = "min"
    always: Sequence[str] = ()
    folds: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        if not (_is_number(self.mix) and 0 <= self.mix <= 1):
            raise GlmReportError(f"mix={self.mix!r} must be from 0 (ridge) to 1 (the lasso).")
        check_choice("rule", self.rule, ("min", "1se"))
        check_count("folds", self.folds, 3, MOST_FOLDS)
        check_count("seed", self.seed, 0)
        vars(self).update(mix=float(self.mix), always=_names(self.always, _ALWAYS))
        if self.strength is None:
            return
        if not (_is_number(self.strength) and 0 < self.strength < math.inf):
            raise GlmReportError(
                f"strength={self.strength!r} must be a positive number. Leave it out to tune it, "
                "or leave penalty= out for none."
            )
        if self.rule != "min":
            raise GlmReportError("rule= chooses a strength, so give it or strength=, not both.")
        vars(self).update(strength=float(self.strength))

    @property
    def name(self) -> str:
        """Lasso, ridge or elastic net, according to `mix`."""
        return {1.0: "lasso", 0.0: "ridge"}.get(self.mix, "elastic net")


@dataclass(frozen=True, repr=False)
class Select(_Options):
    """Backward selection of whole terms.

    criterion: "aic", "bic", or the p-value above which a term goes.
    always: terms that stay.
    """

    criterion: str | float = "aic"
    always: Sequence[str] = ()

    def __post_init__(self) -> None:
        if _is_number(self.criterion):
            check_fraction("criterion", self.criterion)
            vars(self).update(criterion=float(self.criterion))
        elif not (isinstance(self.criterion, str) and self.criterion.lower() in ("aic", "bic")):
            raise GlmReportError(
                f"criterion={self.criterion!r} is not known. Use 'aic', 'bic' or a p-value."
            )
        else:
            vars(self).update(criterion=self.criterion.lower())
        vars(self).update(always=_names(self.always, _ALWAYS))


@dataclass(frozen=True, repr=False)
class Shrink(_Options):
    """Uniform shrinkage, by the mean calibration slope of so many bootstrap `samples`."""

    samples: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("samples", self.samples, 2, MOST_SAMPLES)
        check_count("seed", self.seed, 0)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _names(given: object, refusal: str) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise GlmReportError(refusal)
    return tuple(dict.fromkeys(map(str, names)))


# For each option of `glm`, the plain values that stand for one of those objects.
SHORTHANDS: dict[str, dict[object, _Options]] = {
    "missing": {"impute": Impute()},
    "penalty": {word: Penalty(mix) for word, mix in MIXES.items()},
    "select": {"backward": Select()},
    "shrink": {True: Shrink()},
}


def named_terms(formula: Formula, names: Iterable[str]) -> set[frozenset[str]]:
    """The variables of each term in `always=`. A column names all the terms of it alone."""

    def spellings(term: tuple[str, ...]) -> set[frozenset[str]]:
        columns = {name for text in term for name in formula.nodes[text].columns}
        return {_parts(":".join(term)), *map(_parts, columns if len(columns) == 1 else ())}

    found: set[frozenset[str]] = set()
    for name in names:
        if not (terms := [term for term in formula.terms if _parts(name) in spellings(term)]):
            raise GlmReportError(
                f"always= names {name!r}, which is not a term of the formula. The terms are "
                f"{quoted(map(':'.join, formula.terms), 12) or 'the intercept alone'}."
            )
        found.update(map(frozenset, terms))
    return found


def _parts(label: str) -> frozenset[str]:
    return frozenset(label.replace(" ", "").replace("`", "").split(":"))
