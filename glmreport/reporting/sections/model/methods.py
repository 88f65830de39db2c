"""The methods paragraph, and the calls and versions that reproduce a report."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from glmreport.display.words import listed, lower_first
from glmreport.formula import Call
from glmreport.inference.hypotheses.methods import sandwich_name
from glmreport.model import Fitted
from glmreport.model.survey import IDENTIFIERS
from glmreport.reporting.blocks import Block, Code, Note
from glmreport.reporting.names import attributed
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.validation import Validation

_WEIGHTS = {
    "weights": "Observations had prior weights",
    "freq": "Each record was counted as often as its frequency",
    "sampling_weights": "Observations had sampling weights",
}


def methods_section(analysis: Analysis) -> Iterator[Block]:
    model, validation = analysis.model, analysis.validation
    sentences = [*fitting_sentences(analysis)]
    if model.terms and analysis.term_tests:
        sentences.append(
            f"Each term was tested by a type II {analysis.test_name} test, and "
            "p-values are two-sided and not adjusted for multiplicity."
        )
    yield " ".join([*sentences, *model.about.caveats])
    yield " ".join(validation_sentences(validation, {"": analysis}))
    yield from reproduction([model], analysis.options, analysis.accepted is not None)


def fitting_sentences(analysis: Analysis) -> Iterator[str]:
    model = analysis.model
    rows = analysis.size
    yield (
        f"We modelled {analysis.modelled} by {model.about.name}, with the formula "
        f"{model.recipe.formula.expanded}, fitted by {model.about.fitted_by} to {rows}."
    )
    yield from filter(None, [model.about.methods, *sample_sentences(model)])
    errors = "" if not model.recipe.has_sandwich else f", from {sandwich_name(model)}"
    if analysis.has_errors:
        level = analysis.options.percent
        yield f"Coefficients have {level} {analysis.interval_method} confidence intervals{errors}."


def sample_sentences(model: Fitted) -> Iterator[str]:
    if model.recipe.subset:
        yield f"The analysis was restricted to records where {model.recipe.subset}."
    if model.nrows < model.sample.rows_offered:
        has_weights = model.recipe.per_row.keys() - IDENTIFIERS or model.outcome.has_trials
        cause = "missing values or no weight" if has_weights else "missing values"
        if any(map(model.is_imputed, model.predictor.columns)):
            yield f"We left out records with {cause} that imputation does not supply."
        else:
            yield f"We left out records with {cause} (a complete-case analysis)."
    for option, column in model.recipe.per_row.items():
        if option in _WEIGHTS:
            yield _WEIGHTS[option] + (f" ({column})." if column else ".")


def validation_sentences(
    validation: Validation | None, analyses: Mapping[str, Analysis]
) -> Iterator[str]:
    if validation is None:
        yield "Performance was not validated."
    else:
        how = validation.description
        yield f"Performance on new data was estimated by {lower_first(how)}"
        if not validation.is_on_new_data:
            yield from attributed({name: _refits(each.model) for name, each in analyses.items()})
    yield from next(iter(analyses.values())).methods(validation)
    yield software()


def _refits(model: Fitted) -> Iterator[str]:
    if model.steps:
        yield "Each refit repeated every step of model building."
    if not model.about.chooses_terms:
        yield (
            "Each refit used the same formula, so the validation takes the predictors as "
            "chosen beforehand; if they were chosen on these data, it is too hopeful."
        )


def _fitting_call(model: Fitted) -> str:
    recipe = model.estimator.recipe
    arguments = _keywords(
        **model.estimator.arguments,
        event=model.outcome.event if model.outcome.is_two_valued else None,
        cov=None if recipe.cov == "model" else recipe.cov,
        subset=recipe.subset,
    )
    arguments += [
        f"{option}={_literal(column) if column else option}"
        for option, column in recipe.per_row.items()
    ]
    formula = recipe.formula
    nodes = (n for top in (formula.left, *formula.right_nodes, *formula.beside) for n in top.walk())
    if any(isinstance(node, Call) and node.function in formula.functions for node in nodes):
        arguments.append("functions=functions")
    return f"gr.glm({_literal(recipe.formula.text)}, data, {', '.join(arguments)})"


def reproduction(models: Sequence[Fitted], options: Options, has_validation: bool) -> list[Block]:
    """The calls, with those of the report's options that change numbers."""
    scale = None if options.scale == "academic" else options.scale
    arguments = _keywords(
        purpose="predict" if options.purpose == "predict" else None,
        exposure=options.exposure or None,
        subgroups=list(options.subgroups) or None,
        per=options.per or None,
        level=None if options.level == 0.95 else options.level,
        intervals=options.intervals,
        scale=scale,
        cutoff=options.cutoff,
        thresholds=options.thresholds,
        prevalence=options.prevalence,
        seed=options.seed,
    )
    if has_validation:
        arguments.append("validation=validation")
    names, report = ["fit"], 'fit.report("report.pdf"'
    if len(models) > 1:
        names = [f"m{number}" for number in range(1, len(models) + 1)]
        given = ", ".join(names)
        if models[0].name:
            pairs = (f"{_literal(m.name)}: {name}" for m, name in zip(models, names, strict=True))
            given = f"{{{', '.join(pairs)}}}"
        report = f'gr.report({given}, to="report.pdf"'
    fits = [f"{name} = {_fitting_call(model)}" for name, model in zip(names, models, strict=True)]
    lines = ["import glmreport as gr", *fits, f"{report}, {', '.join(arguments)})"]
    return [Code("\n".join(lines)), versions()]


def _keywords(**options: object) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in options.items() if value is not None]


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


def software() -> str:
    return f"The analysis used glmreport {version('glmreport')}."


def versions() -> Note:
    libraries = [f"{name} {version(name)}" for name in ("NumPy", "SciPy", "pandas", "formulaic")]
    return Note(f"Run with Python {platform.python_version()}, {listed(libraries)}.")
