"""Stored format 1: a model as a record of plain values, and back. docs/saved-models.md defines it.

Every later release must read these names, so none of them is taken from a class or a field.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from glmreport.data import records
from glmreport.data.choices import Choices
from glmreport.data.columns import Column, Factor, Floats, Numbers
from glmreport.data.records import Record, flag, level, levels, number, numbers, optional, present
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.formula import Call, Design, Formula, kind_of, parse, restore_design, store_design
from glmreport.kinds import stored_family
from glmreport.kinds.stored import STORED
from glmreport.model import Covariance, Outcome, OutcomeType, Parameters, Ratio, Recipe, Standalone
from glmreport.model.parameters import Aliasing
from glmreport.model.pooling import PooledCovariance
from glmreport.model.predictor import Restoring
from glmreport.model.predictor.extrapolation import round_range
from glmreport.model.predictor.filling import Filling, Regressors
from glmreport.model.recipe import choose_cov
from glmreport.model.standalone import Development, Performance

Functions = Mapping[str, Callable[..., Any]] | None

_OUTCOMES = {
    "binary": OutcomeType.BINARY,
    "count": OutcomeType.COUNTS,
    "continuous": OutcomeType.CONTINUOUS,
    "ordinal": OutcomeType.ORDINAL,
    "nominal": OutcomeType.NOMINAL,
    "matched": OutcomeType.MATCHED,
}
_COLUMNS = {"numbers": "number", "dates": "date", "logical": "logical", "factor": "category"}
_LISTED_OPTIONS = ("na", "keep", "text", "numeric", "ignore_case")
_ROLES = ("weights", "freq", "sampling_weights", "cluster", "survey_strata")


class NeedsFunctions(GlmReportError):
    """The file is sound, but its formula calls the user's own functions."""


def to_record(model: Standalone) -> Record:
    predictor, recipe, outcome = model.predictor_for(None), model.recipe, model.outcome
    # By exact type: a subclass saved as its parent would be another model.
    kind = next((name for name, each in STORED.items() if type(predictor) is each), None)
    if kind is None:
        raise NotOffered(f"A model file has no place for a fit by {model.name}.")
    if predictor.parameters.separation:
        raise GlmReportError(
            "Under separation some coefficients are infinite, and predictions depend on the "
            'fitted rows, which a file must not hold. Fit with method="firth" or a penalty, or '
            "merge the rare levels, and save that model."
        )
    details, further = predictor.particulars()
    equations: dict[Design, list[str]] = {}
    for name, design in predictor.designs.items():
        equations.setdefault(design, []).append(name)
    return present(
        kind=kind,
        description=model.name,
        formula=recipe.formula.expanded,
        family=recipe.support.family,
        link=predictor.link.name,
        ratio=model.ratio and model.ratio.value,
        outcome={
            "type": next(name for name, each in _OUTCOMES.items() if each is outcome.type),
            **{key: v for key in ("event", "other") if (v := getattr(outcome, key)) is not None},
            **present(trials=outcome.has_trials or None, levels=outcome.levels),
        },
        columns={name: _store_column(model, name) for name in model.columns},
        functions=_called([recipe.formula, *(design.formula for design in equations)]),
        equations=[
            present(names=[name for name in names if name]) | dict(store_design(design))
            for design, names in equations.items()
        ],
        **_store_parameters(predictor.parameters, further),
        constant=predictor.shift or None,
        details=details,
        imputation=predictor.filling and _store_filling(predictor.filling),
        design=present(**recipe.option_columns, subset=recipe.subset, grouping=model.grouping),
        development=model.development and _store_development(model.development),
        notes=model.notes,
    )


def from_record(record: Record, functions: Functions) -> Standalone:
    """Raises ValueError, TypeError, LookupError or AttributeError if the record is unsound."""
    needed = records.each(records.text, record.get("functions", []))
    if lacking := [name for name in needed if name not in (functions or {})]:
        raise NeedsFunctions(
            f"The model calls {quoted(lacking)}, which a file cannot hold. Give the same "
            f"functions again, as in gr.load(path, functions={{{lacking[0]!r}: ...}})."
        )
    # Any other function must not take the place of a built-in one.
    own = {name: (functions or {})[name] for name in needed}
    columns = record.get("columns", {})
    examples = {name: _restore_column(each) for name, each in columns.items() if "type" in each}

    def read_formula(text: Any) -> Formula:
        return parse(records.text(text), list(columns), own)

    def read_design(equation: Record) -> Design:
        return restore_design(equation, read_formula(equation["formula"]), examples)

    designs: dict[str, Design] = {}
    for equation in record["equations"]:
        names = records.each(records.text, equation.get("names", [""]))
        designs |= dict.fromkeys(names, read_design(equation))
    formula, stored = read_formula(record["formula"]), record["outcome"]
    outcome = Outcome(
        formula.response,
        _OUTCOMES[stored["type"]],
        optional(level, stored.get("event")),
        optional(level, stored.get("other")),
        flag(stored.get("trials", False)),
        levels(stored.get("levels", [])),
    )
    parameters, further = _restore_parameters(record)
    support, link = stored_family(record["family"], record["link"])
    common = designs, parameters, outcome, link, examples, number(record.get("constant", 0))
    details = record.get("details", {})
    predictor = STORED[record["kind"]].restored(
        Restoring(*common, support.family, details, further, read_design)
    )
    _check_labels(designs, parameters)
    predictor = replace(predictor, filling=optional(_restore_filling, record.get("imputation")))
    design = record.get("design", {})
    per_row: dict[str, str | None] = {k: records.text(design[k]) for k in _ROLES if k in design}
    missing = "impute" if predictor.filling else "drop"
    recipe = Recipe(formula, support, outcome.event, choose_cov(None, per_row), missing, per_row)
    return Standalone(
        replace(recipe, subset=optional(records.text, design.get("subset"))),
        predictor.for_new_groups,
        records.text(record["description"]),
        optional(Ratio, record.get("ratio")),
        _texts(columns, "label"),
        _texts(columns, "unit"),
        optional(_restore_development, record.get("development")),
        records.each(records.text, record.get("notes", [])),
        predictor if "groups" in details else None,
        records.text(design.get("grouping", "")),
    )


def _called(formulas: list[Formula]) -> list[str]:
    """Those of the user's functions that the formulas call."""
    formulas = [*formulas, *(term.formula for term in formulas[0].random)]
    tops = [(each, top) for each in formulas for top in (each.left, *each.right_nodes)]
    calls = [(each, node) for each, top in tops for node in top.walk() if isinstance(node, Call)]
    return sorted({call.function for each, call in calls if call.function in each.functions})


def _check_labels(designs: Mapping[str, Design], parameters: Parameters) -> None:
    """That this release makes the columns that the coefficients were estimated for."""
    made = [(name, label) for name, design in designs.items() for label in design.labels]
    for (name, label), stored in zip(made, parameters.labels[: len(made)], strict=True):
        if stored not in (label, f"{name}: {label}"):
            raise ValueError(f"the coefficient {stored!r} stands where {label!r} should")


# Columns


def _store_column(model: Standalone, name: str) -> Record:
    column = model.predictor.examples.get(name)
    record = present(label=model.labels.get(name), unit=model.units.get(name))
    if column is None:
        return record  # a published model's outcome, which any data may code in their own way
    formula, needed = model.recipe.formula, model.predictor_for(None).columns
    if name not in (*formula.response_columns, *formula.slope_columns, *needed):
        return {"type": "identifier", **record}
    given = column.read_with or Choices()
    reading = present(
        **{option: getattr(given, option) for option in _LISTED_OPTIONS},
        decimal=given.decimal,
        dates=given.dates,
        doubtful_codes=given.unsure,
    )
    if isinstance(column, Factor):
        record |= {"levels": column.levels}
    else:
        reading |= present(written_unit=column.unit)
        record |= present(range=optional(round_range, model.ranges.get(name)))
    return {"type": _COLUMNS[kind_of(column)], **record, **present(reading=reading)}


def _restore_column(record: Record) -> Column:
    reading, given = record.get("reading", {}), None
    if reading.keys() - {"written_unit"}:
        listed: dict[str, Any] = {
            option: records.each(records.text, reading.get(option, []))
            for option in _LISTED_OPTIONS
        }
        decimal, dates = (optional(records.text, reading.get(key)) for key in ("decimal", "dates"))
        unsure = numbers(reading.get("doubtful_codes", []))
        given = Choices(**listed, decimal=decimal, dates=dates, unsure=unsure)
    if record["type"] in ("category", "logical", "identifier"):
        return Factor(np.empty(0, np.intp), levels(record.get("levels", [])), read_with=given)
    span = None
    if "range" in record:
        low, high = numbers(record["range"])
        span = low, high
    is_date = {"number": False, "date": True}[record["type"]]
    unit = optional(records.text, reading.get("written_unit"))
    return Numbers(np.empty(0), is_date, unit=unit, read_with=given, span=span)


def _texts(columns: Record, key: str) -> dict[str, str]:
    return {name: records.text(each[key]) for name, each in columns.items() if key in each}


# Estimates


def _store_parameters(parameters: Parameters, further: Floats | None) -> dict[str, Any]:
    covariance, aliasing = parameters.covariance, parameters.aliasing
    lines = zip(parameters.labels, parameters.values, parameters.se(), strict=True)
    record: dict[str, Any] = {
        "coefficients": [{"label": label, "estimate": b, "se": se} for label, b, se in lines],
        "ancillary": {k: {"estimate": b, "se": se} for k, (b, se) in parameters.ancillary.items()},
    }
    if covariance.exists:
        root = covariance.root if further is None else np.vstack([covariance.root, further])
        record["covariance"] = {"df": covariance.df, "cholesky": _cholesky(root)}
    if isinstance(covariance, PooledCovariance):
        record["covariance"]["between_imputations"] = covariance.between
    if len(aliasing.null):
        record["aliasing"] = {"dependencies": aliasing.null, "column_sizes": aliasing.sizes}
    return record


def _cholesky(root: Floats) -> list[Floats | None]:
    """The rows of a triangular root, which tells nothing that the covariance does not.

    The covariance itself would lose half the digits of an interval where columns nearly cancel.
    """
    known = np.asarray(np.isfinite(root).all(axis=1))
    lower = np.zeros((len(root), len(root)))
    if root.size:
        upper = np.asarray(np.linalg.qr(np.where(known[:, None], root, 0.0).T, mode="r"))
        lower[:, : len(upper)] = upper.T * np.where(upper.diagonal() < 0, -1, 1) + 0.0
    return [row[: at + 1] if known[at] else None for at, row in enumerate(lower)]


def _restore_parameters(record: Record) -> tuple[Parameters, Floats]:
    """With the rows of the covariance's root that follow the coefficients'."""
    lines = record.get("coefficients", [])
    labels = tuple(records.text(line["label"]) for line in lines)
    values, size = np.array([number(line["estimate"]) for line in lines]), len(lines)
    covariance, further = Covariance.absent(size), np.empty((0, 1))
    if stored := record.get("covariance"):
        rows = [optional(numbers, row) for row in stored["cholesky"]]
        if len(rows) < size or any(row and len(row) != at + 1 for at, row in enumerate(rows)):
            raise ValueError("the covariance is not a triangle with a row for each coefficient")
        root = np.zeros((len(rows), max(map(len, filter(None, rows)), default=1)))
        for own, row in zip(root, rows, strict=True):
            own[: len(row or own)] = row or np.nan
        covariance = Covariance(root[:size], root[:size], number(stored["df"]))
        further = root[size:]
        if "between_imputations" in stored:
            between = np.array(records.each(numbers, stored["between_imputations"]))
            if between.ndim != 2 or len(between) != size:
                raise ValueError("between_imputations lacks a row for each coefficient")
            # The part within imputations is needed only by tests.
            pooled: dict[str, Any] = {"within": covariance.root, "between": between}
            covariance = PooledCovariance(**vars(covariance), **pooled)
    aliased, null, sizes = np.isnan(values), np.empty((0, size)), np.ones(size)
    if stored := record.get("aliasing"):
        null = np.array(records.each(numbers, stored["dependencies"]))
        sizes = np.array(numbers(stored["column_sizes"]))
    if np.isinf(values).any() or (null.shape, len(sizes)) != ((aliased.sum(), size), size):
        raise ValueError("a coefficient has no value")
    ancillary = {
        name: (number(each["estimate"]), number(each["se"]))
        for name, each in record.get("ancillary", {}).items()
    }
    finite, aliasing = np.where(aliased, 0.0, values), Aliasing(aliased, null, sizes)
    return Parameters(labels, finite, covariance, aliasing, None, ancillary), further


# The rule for missing values


def _store_filling(filling: Filling) -> Record:
    columns = [
        {"name": each.name, "levels": each.levels}
        if each.levels
        else {
            "name": each.name,
            "centre": each.centre,
            "scale": each.scale,
            "range": (each.low, each.high),
        }
        for each in filling.codings
    ]
    return {"columns": columns, "means": filling.means, "precision": filling.precision}


def _restore_filling(record: Record) -> Filling:
    def coding(each: Record) -> Regressors:
        name = records.text(each["name"])
        if "levels" in each:
            return Regressors(name, levels(each["levels"]))
        return Regressors(name, (), *numbers([each["centre"], each["scale"], *each["range"]]))

    codings = records.each(coding, record["columns"])
    size = sum(each.width for each in codings)
    precision = records.array(record["precision"], (size, size))
    return Filling(codings, records.array(record["means"], (size,)), precision)


# Where it came from


def _store_development(development: Development) -> Record:
    found = development.performance
    return {
        "observations": development.nobs,
        "mean_outcome": development.mean_outcome,
        "signature": development.signature,
        **present(
            update=development.is_update or None,
            validation=found
            and {
                "method": found.description,
                "level": found.level,
                "measures": {
                    name: dict(zip(("label", "estimate", "lower", "upper"), line, strict=True))
                    for name, line in found.measures.items()
                },
            },
        ),
    }


def _restore_development(record: Record) -> Development:
    performance = None
    if stored := record.get("validation"):
        measures = {
            name: (records.text(v["label"]), *numbers([v["estimate"], v["lower"], v["upper"]]))
            for name, v in stored["measures"].items()
        }
        performance = Performance(records.text(stored["method"]), number(stored["level"]), measures)
    mean, signature = number(record["mean_outcome"]), number(record.get("signature"))
    is_update = flag(record.get("update", False))
    return Development(int(number(record["observations"])), mean, signature, performance, is_update)
