"""`save` and `load`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from glmreport.data.columns import Column, Factor, Level
from glmreport.errors import GlmReportError, check_choice, quoted, warn
from glmreport.formula import Call, as_factor, evaluate
from glmreport.model import Fitted, Predictor, Standalone
from glmreport.model.standalone import Performance, signature_of
from glmreport.portable.file import damaged, read_record, write_record
from glmreport.portable.schema import Functions, NeedsFunctions, from_record, to_record
from glmreport.validation import Validation
from glmreport.validation.results.result import is_of

RARE = 5  # observations, below which a level's coefficient says much about each of them


def save(
    model: Standalone,
    fitted: Fitted | None,
    path: object,
    validation: object,
    texts: Mapping[str, object],
    groups: bool,
    allow_rare: bool,
) -> Path:
    """`fitted` is the same model with its rows, if it has them. `texts` are labels and units."""
    from glmreport.reporting.options import read_options

    check_choice("allow_rare", allow_rare, (True, False))
    check_choice("groups", groups, (True, False))
    given = read_options(texts, model.columns)
    known = (fitted or model).predictor_for("known") if groups else None
    model = replace(
        model,
        predictor=_without_identifiers(model.predictor),
        with_groups=_without_identifiers(known) if known else None,
        labels={**model.labels, **given.labels},
        units={**model.units, **given.units},
    )
    development = model.development
    if fitted and development and not fitted.parameters.separation:
        development = replace(development, signature=signature_of(fitted, model.predictor))
    if validation is not None:
        if development is None:
            raise GlmReportError("A published model is saved without validation=. Leave it out.")
        development = replace(development, performance=_performance(validation, model))
    record = to_record(replace(model, development=development))
    rare = _rare_levels(fitted) if fitted and not allow_rare else {}
    if alone := [level for level, count in rare.items() if count <= 1]:
        raise GlmReportError(
            f"Only one observation has {quoted(alone, 4)}, so its values could be worked out from "
            "the model's file. Merge rare levels; or, if the data are not private, give "
            "allow_rare=True."
        )
    written = write_record(record, path, filter(None, [fitted.frame.path] if fitted else []))
    if rare:
        warn(
            f"Fewer than {RARE} observations have {quoted(rare, 4)}, and the file tells of their "
            "averages. If those are private, merge the levels before you pass the model on."
        )
    return written


def load(path: object, functions: Functions) -> Standalone:
    if not isinstance(functions, Mapping | None):
        raise GlmReportError("functions= must map names to functions, as in {'logit': logit}.")
    record = read_record(path)
    try:
        model = from_record(record, functions)
        # Whatever does not fit together shows now, and not in the middle of a batch.
        predictor = model.predictor
        if not model.recipe.formula.functions:
            eta = predictor.linear(predictor.encode(predictor.examples, 0))
            if not predictor.is_relative and len(predictor.means(eta)) != len(predictor.names):
                raise ValueError("its coefficients do not match its outcome")
    except NeedsFunctions:
        raise
    except KeyError as error:
        raise damaged(path, f"{error} is missing or not known") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise damaged(path, str(error).rstrip(".")) from None
    return model


def _performance(validation: object, model: Standalone) -> Performance:
    if not isinstance(validation, Validation):
        raise GlmReportError(
            "validation= takes a validation already run, such as fit.bootstrap(), "
            f"not {type(validation).__name__}."
        )
    if not is_of(validation, model.parameters):
        raise GlmReportError("The validation is of another model. Validate the one to be saved.")
    if validation.kind != "validated":
        raise GlmReportError(
            "The validation used the rows that the model was fitted to, which flatters it. Give "
            "one on new data, or fit.cross_validate()."
        )
    table = validation.table()[["estimate", "lower", "upper"]]
    measures = {name: (m.label, *table.loc[name]) for name, m in validation.measures.items()}
    return Performance(validation.description, validation.level, measures)


def _without_identifiers(predictor: Predictor) -> Predictor:
    """A column keeps only the levels that the model needs: not those of rows left out, nor those
    that only the user's functions see."""
    examples = dict(predictor.examples)
    for name, column in examples.items():
        if isinstance(column, Factor) and column.levels != (False, True):
            kept = _needed_levels(predictor, name, column.levels)
            examples[name] = Factor(column.codes, kept, read_with=column.read_with)
    return replace(predictor, examples=examples)


def _needed_levels(predictor: Predictor, name: str, levels: tuple[Level, ...]) -> tuple[Level, ...]:
    outcome = predictor.outcome
    named = [outcome.event, outcome.other, *outcome.levels] if name == outcome.name else []
    is_crossed = False
    for design in predictor.every_design:
        named += design.tested_levels.get(name, ())
        for variable in design.variables.values():
            named += variable.levels or () if name in variable.columns else ()
        for top in (design.formula.left, *design.formula.right_nodes):
            for node in (each for each in top.walk() if name in each.columns):
                named += getattr(design.transforms.get(node.text), "levels", None) or ()
                is_crossed |= isinstance(node, Call) and node.function == "interaction"
    known = set(map(str, named))
    joined = "\0".join(known) if is_crossed else ""
    kept = tuple(each for each in levels if str(each) in known or str(each) in joined)
    # One number says that the column is not to be read as text.
    return kept if kept or all(isinstance(each, str) for each in levels) else (0,)


def _rare_levels(model: Fitted) -> dict[str, float]:
    """The size of each small group that a term picks out: a level, or a cell of an interaction.

    The covariance holds the sum of such a group's rows.
    """
    if model.is_partitioned:
        return {}
    rare, columns, sizes = {}, model.completed_columns(), pd.Series(model.rows.individuals())
    for term in model.terms:
        formula, variables = term.design.formula, term.design.variables
        single = (text for text in term.variables if variables[text].numbers == 1)
        found = {text: _groups(evaluate(formula, text, columns)) for text in single}
        if groups := {text: each for text, each in found.items() if each is not None}:
            counts = sizes.groupby(list(groups.values()), observed=True).sum()
            for cell, count in counts[counts < RARE].items():
                pairs = zip(groups, cell if isinstance(cell, tuple) else [cell], strict=True)
                rare[" and ".join(f"{text} = {level}" for text, level in pairs)] = count
    return rare


def _groups(column: Column) -> "pd.Series[Any] | None":
    """Of a factor, or of numbers that take two values."""
    if not isinstance(column, Factor) and len(pd.unique(column.values)) != 2:
        return None
    factor = as_factor(column)
    return pd.Series(pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels, dtype=object)))
