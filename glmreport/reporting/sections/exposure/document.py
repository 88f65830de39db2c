"""The report of an exposure's effect. It grades nothing, and interprets no other coefficient."""

from collections.abc import Iterator, Mapping, Sequence

from glmreport.display.numbers import p_phrase
from glmreport.display.table import Row, Table
from glmreport.display.words import upper_first
from glmreport.inference.estimates.terms import terms_using
from glmreport.inference.hypotheses.alignment import on_shared_rows
from glmreport.inference.hypotheses.anova import step_tests
from glmreport.inference.hypotheses.methods import choose_method
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Document, Forest, Note, Writers
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.options import Options
from glmreport.reporting.sections.exposure.baseline import table_one
from glmreport.reporting.sections.exposure.estimates import Adjustment, adjustments
from glmreport.reporting.sections.exposure.subgroups import find_subgroups, subgroups_section
from glmreport.reporting.sections.exposure.summary import summary
from glmreport.reporting.sections.model import methods, sample
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.coefficients import raw_table, scale_footnotes
from glmreport.reporting.sections.model.document import model_writers
from glmreport.reporting.sections.model.findings import MeasuredEffects

UNINTERPRETED = (
    "The other coefficients are listed so that the model can be checked. They are not effects: "
    "the covariates were chosen for the exposure, and may confound or mediate one another."
)


def exposure_document(inputs: ReportInputs, options: Options) -> Document:
    """The last model is the main one."""
    given = inputs.models
    models = on_shared_rows(given)[0] if len(given) > 1 else given
    found, why_no_crude = adjustments(models, options)
    main, own = found[-1], found[-len(models) :]
    analysis = main.analysis
    subgroups = find_subgroups(main) if options.subgroups and analysis.has_errors else None
    usual = model_writers(analysis)
    asked = {"coefficients", "equation", "curves", "fit"}.intersection(options.sections or ())
    writers: Writers[Analysis] = {
        **{name: usual[name] for name in asked},
        "summary": lambda _: [summary(found, given[-1], subgroups)],
        "exposure": lambda _: [*_effects(found), *blocks.notes([why_no_crude])],
        "data": lambda _: sample.data_section(
            [each.analysis for each in own], given, blocks.attempt("Table 1", table_one, own)
        ),
        "diagnostics": lambda _: [
            *blocks.attempt("the check of linearity", _linearity, main),
            *usual["diagnostics"](analysis),
        ],
        "methods": lambda _: [
            *_methods(found, subgroups is not None),
            *methods.reproduction(given, options, has_validation=False),
        ],
        "appendix": lambda _: _appendix(own),
    }
    if subgroups:
        writers["subgroups"] = lambda _: subgroups_section(main, subgroups)
    elif options.subgroups:
        writers["subgroups"] = lambda _: [
            Note("A fit without standard errors has no tests of subgroups.")
        ]
    titles = {"diagnostics": "Checks of the assumptions"}
    sections = blocks.write_sections(writers, analysis, options, [*main.model.exhibits()], titles)
    title = f"Association of {analysis.names.phrase(main.exposure)} with {analysis.outcome}"
    return Document(options.title or title, analysis.subtitle, sections)


def _effects(found: Sequence[Adjustment]) -> Iterator[Block]:
    main = found[-1]
    legend = " ".join(f"“{e.name}” allows for {e.covariates_text}." for e in found if e.covariates)
    by_measure: dict[tuple[str, str], dict[str, MeasuredEffects]] = {}
    for each in found:
        by_measure.setdefault((each.conditional.measure, ""), {})[each.name] = each.conditional
    footnote = " ".join([legend, *_qualifications(main)])
    for estimates in by_measure.values():
        yield _forest(main, estimates, "", footnote.strip())
    if len(main.conditional.effects) > 1 and main.analysis.has_errors:
        tests = "; ".join(f"{each.name}, {p_phrase(each.p)}" for each in found)
        yield f"The {main.analysis.test_name} test of the exposure through all its terms: {tests}."
    by_measure = {}
    for each in found:
        for estimate in each.marginal:
            by_measure.setdefault((estimate.measure, estimate.unit), {})[each.name] = estimate
    footnote = (
        "By standardisation: everyone is given each value of the exposure in turn, and the "
        "predictions are averaged. Intervals are by the delta method."
    )
    for estimates in by_measure.values():
        yield _forest(main, estimates, "marginal ", footnote)
        footnote = "By standardisation, as above."


def _qualifications(main: Adjustment) -> Iterator[str]:
    if main.analysis.has_errors:
        is_contrast = any(term.kind == "curve" for term in main.terms)
        yield f"{upper_first('Wald' if is_contrast else main.analysis.interval_method)} intervals."
    yield from scale_footnotes(main.model)
    for term in main.terms:
        if term.why_open:
            yield f"It is not wholly estimable: {term.why_open}."


def _forest(
    main: Adjustment, estimates: Mapping[str, MeasuredEffects], kind: str, footnote: str
) -> Block:
    first, analysis = next(iter(estimates.values())), main.analysis
    labels = {effect.label for each in estimates.values() for effect in each.effects}
    if not labels:
        return Note("The exposure has no coefficients that can be read on their own.")
    rows = []
    for name, estimate in estimates.items():
        if len(labels) > 1:
            rows += [Row([name], "group"), *(e.row(e.label, "nested") for e in estimate.effects)]
        else:
            rows += [effect.row(name) for effect in estimate.effects]
    contrast = f", {min(labels)}" if len(labels) == 1 else ""
    unit = f" ({first.unit})" if first.unit else ""
    title = f"{kind}{first.measure}{unit} for {analysis.names.phrase(main.exposure)}{contrast}"
    header = ["Model", "Estimate", analysis.options.ci, "p"]
    table = Table(upper_first(title), header, rows, footnote=footnote)
    is_ratio = any(effect.is_ratio for each in estimates.values() for effect in each.effects)
    return Forest(table, upper_first(first.measure), is_ratio)


def _linearity(main: Adjustment) -> Iterator[Block]:
    """For a quantity that enters as a straight line, by adding its square."""
    model, analysis = main.model, main.analysis
    is_line = main.terms and all(each.kind == "simple" and each.steps for each in main.terms)
    if not (is_line and analysis.has_errors) or model.about.chooses_terms:
        return
    term = main.terms[0].term
    change = f". ~ . + I(({term.design.formula.nodes[term.variables[0]].text})^2)"
    wider = model.with_formula(
        lambda formula: change if term.variables[0] in formula.nodes else ". ~ ."
    )
    known = {term.label for term in model.terms}
    added = [term for term in terms_using(wider, main.exposure) if term.label not in known]
    step = wider.predictor.parameters_of([]), wider.predictor.parameters_of(added)
    (test,) = step_tests(wider, [step], choose_method(wider, None))
    claim = "the association bends, by a test of its square"
    exposure = analysis.names.phrase(main.exposure)
    yield f"The model takes {exposure} as a straight line. {analysis.evidence(test.p, claim)}."


def _methods(found: Sequence[Adjustment], has_subgroups: bool) -> Iterator[Block]:
    main = found[-1]
    analysis = main.analysis
    sentences = [
        *methods.fitting_sentences(analysis),
        f"The exposure was {analysis.names.phrase(main.exposure)}.",
    ]
    if len(found) > 1:
        ways = (f"adjusted for {e.covariates_text}" if e.covariates else "crude" for e in found)
        sentences.append(f"Its effect was estimated in one sample: {'; then '.join(ways)}.")
    if main.marginal:
        sentences.append(
            "Absolute effects were estimated by standardisation to the sample, with delta-method "
            "intervals."
        )
    if has_subgroups:
        sentences.append(
            "For each subgroup variable we added its interaction with the exposure, and tested "
            f"that by a {analysis.test_name} test."
        )
    if analysis.has_errors:
        sentences.append("P-values are two-sided and not adjusted for multiplicity.")
    yield " ".join([*sentences, *main.model.about.caveats, methods.software()])


def _appendix(own: Sequence[Adjustment]) -> Iterator[Block]:
    if any(each.covariates for each in own):
        yield UNINTERPRETED
    yield from (raw_table(each.analysis, each.name if len(own) > 1 else "") for each in own)
