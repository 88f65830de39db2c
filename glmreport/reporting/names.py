"""What the report calls things."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from glmreport.accuracy import Roc
from glmreport.data.columns import Level
from glmreport.display.words import listed
from glmreport.formula import Call, Formula, Name, Variable
from glmreport.inference.description.crude import CLASSES
from glmreport.inference.effects.covariates import AS_LEVELS, is_logical
from glmreport.inference.effects.strata import value_text
from glmreport.model import ModelTerm, Predictor
from glmreport.reporting.options import Options

LONGEST_HEADING = 32  # characters of a name that a column's heading or a legend can carry
LONGEST_AXIS_LABEL = 70


@dataclass(frozen=True)
class Names:
    labels: Mapping[str, str]
    units: Mapping[str, str]
    values: Mapping[str, Mapping[str, str]]
    calls: Mapping[str, str]  # of a variable that is a function of one column: that function

    @classmethod
    def of(
        cls,
        from_file: Mapping[str, str],
        options: Options,
        units: Mapping[str, str] = {},
        formulas: Iterable[Formula] = (),
    ) -> "Names":
        calls = {
            text: node.function
            for formula in formulas
            for text, node in formula.nodes.items()
            if isinstance(node, Call) and [*map(type, node.arguments)] == [Name]
        }
        labels = {**from_file, **options.labels}
        return cls(labels, {**units, **options.units}, options.value_labels, calls)

    def with_conditions(self, predictor: Predictor) -> "Names":
        """Beside its column's name, the True of `I(dose == 0)` would read as a dose."""
        values = dict(self.values)
        readers = Counter(name for each in predictor.variables.values() for name in each.columns)
        for design in predictor.designs.values():
            for variable in filter(_is_condition, design.variables.values()):
                node = design.formula.nodes[variable.text]
                while isinstance(node, Call) and node.function in ("I", *AS_LEVELS):
                    node = node.arguments[0]
                if isinstance(node, Name):
                    continue
                texts = values.setdefault(variable.text, {"True": node.text, "False": "other"})
                column, *others = variable.columns
                if not (others or readers[column] > 1 or is_logical(predictor.examples[column])):
                    values[column] = {**texts, **values.get(column, {})}
        return replace(self, values=values)

    def label(self, name: str) -> str:
        return self.labels.get(name) or name

    def phrase(self, name: str) -> str:
        return self.in_sentence(self.label(name))

    def phrases(self, names: Iterable[str], most: int = 6, last: str = "and") -> str:
        return listed(map(self.phrase, names), most, last)

    def in_sentence(self, text: str) -> str:
        """A label with a heading's capital is quoted: lower case would spoil `Apgar score`."""
        is_label = " " in text or text in self.labels.values()
        return f"“{text}”" if is_label and text[:1].isupper() and text[1:2].islower() else text

    def level(self, name: str, value: object) -> str:
        """A value of a column, under any label that it was given."""
        return self.values.get(name, {}).get(value_text(value), value_text(value))

    def level_of(self, variable: Variable, value: object) -> str:
        """The same for a formula's variable, unless it is a condition such as `I(dose > 0)`."""
        is_own = len(variable.columns) == 1 and (variable.is_column or not isinstance(value, bool))
        return self.level(variable.columns[0] if is_own else variable.text, value)

    def amount(self, name: str, value: object) -> str:
        return f"{self.level(name, value)} {self.units.get(name, '')}".strip()

    def short(self, name: str) -> str:
        """For where a name is repeated in a small space: a long label gives way to it."""
        return self.label(name) if len(self.label(name)) <= LONGEST_HEADING else name

    def with_unit(self, name: str) -> str:
        unit = self.units.get(name)
        return f"{self.label(name)} ({unit})" if unit else self.label(name)

    def axis(self, name: str) -> str:
        return self.with_unit(name) if len(self.with_unit(name)) <= LONGEST_AXIS_LABEL else name

    def variable(self, variable: Variable) -> str:
        """A column's label, alone where the formula only recodes it, and else in its place."""
        if variable.text in self.labels or len(variable.columns) != 1:
            return self.label(variable.text)
        (column,) = variable.columns
        is_recoded = variable.is_column or variable.levels is not None or variable.numbers > 1
        if is_recoded and not _is_condition(variable):
            return self.label(column)
        call = self.calls.get(variable.text)
        return f"{call}({self.label(column)})" if call else variable.text

    def term(self, term: ModelTerm) -> str:
        return " × ".join(self.variable(term.design.variables[text]) for text in term.variables)

    def event(self, outcome: str, event: Level | None) -> str:
        """`“Relapse” (coded 1)`, as it reads after "the probability of"."""
        label = self.label(outcome)
        if event is None:
            return f"a success in {self.phrase(outcome)}"
        shown = self.level(outcome, event)
        if shown.lower() in ("true", "yes"):
            return f"“{label}”"
        if shown == "1":
            return f"“{label}” (coded 1)"
        return f"{self.phrase(outcome)} being {quoted_level(shown)}"

    def classes(self, outcome: str, event: Level | None, other: Level | None) -> tuple[str, str]:
        """Headings for the two outcomes."""
        yes, no = (f"{self.label(outcome)} = {self.level(outcome, v)}" for v in (event, other))
        named = yes, no
        if event is None or max(map(len, named)) > LONGEST_HEADING:
            return CLASSES
        return named

    def relabelled(self, curve: Roc) -> Roc:
        """The curve, with these names in the tables and plots that it makes."""
        source = curve.source
        is_short = self.classes(source.outcome, source.event, source.other) != CLASSES
        score = source.score if source.formula else self.short(source.score)
        axis = source.label(score) if source.formula else self.axis(source.score)
        renamed = replace(
            source,
            outcome=self.label(source.outcome),
            event=self.level(source.outcome, source.event) if is_short else None,
            other=self.level(source.outcome, source.other),
            score_levels=self._score_levels(curve),
            score=score,
            labels={score: axis},
        )
        return replace(curve, source=renamed)

    def _score_levels(self, curve: Roc) -> tuple[Level, ...]:
        """A rating from 1 upwards whose every value has a label is shown by those."""
        source, texts = curve.source, self.values.get(curve.source.score, {})
        ratings = range(1, len(texts) + 1)
        if source.score_levels or not texts:
            return tuple(self.level(source.score, each) for each in source.score_levels)
        is_rating = set(texts) == set(map(str, ratings))
        is_rating = is_rating and set((curve.sign * curve.counts.scores).tolist()) <= set(ratings)
        return tuple(texts[str(rating)] for rating in ratings) if is_rating else ()


def _is_condition(variable: Variable) -> bool:
    return variable.levels == (False, True) and not variable.is_column


def attributed(remarks: Mapping[str, Iterable[str]]) -> list[str]:
    """Each remark once, after the names of those that it is about, unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, texts in remarks.items():
        for text in dict.fromkeys(filter(None, texts)):
            about.setdefault(text, []).append(name)
    return [
        text if len(names) == len(remarks) else f"{listed(names)}: {text}"
        for text, names in about.items()
    ]


def quoted_level(level: str) -> str:
    return level if level.replace(".", "", 1).isdigit() else f"“{level}”"


def group(level: str) -> str:
    """Those who have a level: `the “male” group`, `the group coded 1`."""
    shown = quoted_level(level)
    if shown != level:
        return f"the {shown} group"
    return f"the group {'coded' if level in ('0', '1', '2') else 'at'} {level}"
