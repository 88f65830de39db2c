"""Reporting checklists, which point to the sections that answer each item.

The numbers are those of TRIPOD+AI (Collins and others, BMJ 2024) and STARD 2015 (Bossuyt and
others, BMJ 2015). The wording is our own summary.
"""

from collections.abc import Mapping
from typing import NamedTuple

from glmreport.display.table import Row, Table
from glmreport.reporting.blocks import Section
from glmreport.reporting.options import SECTIONS, Options
from glmreport.validation import Validation


class Item(NamedTuple):
    number: str
    topic: str
    sections: str  # the names of those that answer it, with spaces between
    missing: str  # what only the authors know


TRIPOD = (
    Item("1", "Title", "", "Name the study's aim, its population and the outcome"),
    Item("2", "Abstract", "summary", "Write it, with the setting and the aims"),
    Item("3a–c", "Background", "", "Why the model is needed, who will use it, known inequalities"),
    Item("4", "Objectives", "", "Whether a model is developed, evaluated or both"),
    Item("5a–b", "Data", "", "Each source, why it is representative, and its dates"),
    Item("6a–c", "Participants", "", "Setting, centres, eligibility, and any treatments"),
    Item("7", "Preparation", "data", "Cleaning and checks before the data were read"),
    Item("8a–c", "Outcome", "", "Its definition and time horizon, who assessed it, blinding"),
    Item("9a–c", "Predictors", "data", "Why these; how, when and by whom each was measured"),
    Item("10", "Sample size", "size", "How the size was decided beforehand"),
    Item("11", "Missing data", "data methods", "Why values are missing"),
    Item("12a", "Use of the data", "validation methods", ""),
    Item("12b", "Form of the predictors", "equation", ""),
    Item("12c", "Model and its building", "building methods", "Why this type of model"),
    Item("12d, 23b", "Variation between clusters", "sites", "Results by centre, if several"),
    Item("12e", "Measures of performance", "validation methods", ""),
    Item("12f, 24", "Updating", "", "Any recalibration, with its results"),
    Item("12g", "How predictions were made", "equation", ""),
    Item("13", "Class imbalance", "", "Any balancing before the data were read"),
    Item("14", "Fairness", "subgroups", "What was done about it, and why"),
    Item("15", "Output and thresholds", "equation cutoffs", "The reason for any threshold"),
    Item("16", "Development against evaluation", "", "Differences in setting and definitions"),
    Item("17", "Ethics", "", "The approving committee, and consent"),
    Item("18a–e", "Open science", "", "Funding, conflicts, protocol, registration, data access"),
    Item("18f", "Code", "methods", "Where it can be had"),
    Item("19", "Patients and the public", "", "How they were involved, if at all"),
    Item("20a", "Flow of participants", "data", "Exclusions before the file; follow-up"),
    Item("20b", "Characteristics", "data", "Dates, and demographics that are not predictors"),
    Item("20c", "The two samples compared", "new", "Only for an evaluation on new data"),
    Item("21", "Numbers in each analysis", "data validation", ""),
    Item("22", "The full model", "coefficients equation", "Any limits on its reuse"),
    Item("23a", "Performance", "roc calibration validation subgroups", ""),
    Item("25, 26", "Interpretation, limitations", "summary", "Discuss them beside other studies"),
    Item("27a–c", "Use in practice", "", "Poor inputs, the skill that users need, next steps"),
)
STARD = (
    Item("1, 2", "Title and abstract", "summary", "Call it a study of diagnostic accuracy"),
    Item("3, 4", "Background and aims", "", "The test's intended role, and the hypotheses"),
    Item("5", "Design", "", "Prospective or retrospective"),
    Item("6–9", "Participants", "", "Eligibility; how, where and when they were found and sampled"),
    Item("10a–b, 11", "The two tests", "", "How each was done, and why this reference standard"),
    Item("12a", "Cutoff of the index test", "cutoffs methods", "Whether it was set beforehand"),
    Item("12b", "Cutoff of the reference", "", "Its definition and reason"),
    Item("13a–b", "Blinding", "", "What the readers of each test knew"),
    Item("14", "Estimating accuracy", "methods", ""),
    Item("15", "Indeterminate results", "", "How they were handled"),
    Item("16", "Missing results", "data", "Why they are missing"),
    Item("17", "Variation in accuracy", "comparison", "Which analyses were planned"),
    Item("18", "Sample size", "", "The intended size and its basis"),
    Item("19", "Flow of participants", "data", "A diagram, from those eligible"),
    Item("20, 21a–b", "Characteristics", "", "Demographics, severity, and other diagnoses"),
    Item("22", "Time between the tests", "", "The interval, and any treatment in it"),
    Item("23", "Results against the reference", "cutoffs", ""),
    Item("24", "Accuracy and its precision", "roc cutoffs", ""),
    Item("25", "Adverse events", "", "From either test"),
    Item("26, 27", "Discussion", "", "Limitations, and what follows for practice"),
    Item("28–30", "Other information", "", "Registration, the protocol, and funding"),
)
CHECKLISTS = {"TRIPOD+AI": TRIPOD, "STARD": STARD}


def with_tripod(
    sections: list[Section], options: Options, validation: Validation | None
) -> list[Section]:
    if options.purpose != "predict":
        return sections
    also = {}
    if validation and validation.subgroups:
        also["sites" if validation.has_sites else "subgroups"] = "validation"
    if validation and validation.new_rows:
        also["new"] = "data"
    return with_checklist(sections, options, "TRIPOD+AI", also)


def with_checklist(
    sections: list[Section], options: Options, name: str, also: Mapping[str, str] = {}
) -> list[Section]:
    """`also` gives the section that holds a topic which has none of its own."""
    if not options.has("checklist"):
        return sections
    sections = [each for each in sections if each.name != "checklist"]
    titles = {each.name: each.title for each in sections}
    rows = []
    for item in CHECKLISTS[name]:
        names = (also.get(each, each) for each in item.sections.split())
        where = "; ".join(dict.fromkeys(titles[each] for each in names if each in titles))
        missing = item.missing or ("" if where else "All of it")
        rows.append(Row([item.number, item.topic, where, missing]))
    header = ["Item", "Topic", "In this report", "The authors must add"]
    footnote = f"The topics are summarised. Submit the official {name} form with a manuscript."
    table = Table(f"The {name} checklist", header, rows, text_columns=4, footnote=footnote)
    return [*sections, Section("checklist", SECTIONS["checklist"], [table])]
