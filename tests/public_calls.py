"""Every public call on a fit, and on the results that those give, for suites that try them all.

Members that need no argument are found by inspection, so a new one is covered at once.
"""

import inspect
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

import glmreport as gr
from glmreport.display.result import Result


@dataclass(frozen=True)
class Setting:
    """What the calls need beside the fit."""

    new: pd.DataFrame  # other rows, with the outcome and every column that the fit uses
    predictor: str  # a numeric column in the formula, with a term of its own
    group: str  # a column of a few groups
    folder: Path  # for reports


def fit_calls(fit: gr.Fit, setting: Setting) -> dict[str, Callable[[], object]]:
    """Each call, under a name that starts with its function's or member's."""
    new, x, group = setting.new, setting.predictor, setting.group
    once = {"folds": 3, "repeats": 1}

    def smaller():
        return fit.update(". ~ 1")

    return member_calls(fit) | {
        "update": smaller,
        "predict(new)": partial(fit.predict, new, interval=True),
        "predict(link)": partial(fit.predict, new, "link"),
        "table(profile)": partial(fit.table, "profile"),
        "ratios(sd)": partial(fit.ratios, {x: "sd"}),
        "ratios(crude)": partial(fit.ratios, crude=True),
        "describe(by)": partial(fit.describe, by=group),
        "anova(1)": partial(fit.anova, 1, "score"),
        "anova(3)": partial(fit.anova, 3, "wald"),
        "wald_test": lambda: fit.wald_test({fit.coef.index[-1]: 1}),
        "contrasts": partial(fit.contrasts, x),
        "contrasts(ratio)": partial(fit.contrasts, x, measure="ratio"),
        "ratio_curve": partial(fit.ratio_curve, x),
        "subgroups": partial(fit.subgroups, group, f"{x} > {new[x].median()}"),
        "dose": partial(fit.dose, x),
        "adjusted_predictions": partial(fit.adjusted_predictions, x),
        "adjusted_predictions(typical)": partial(fit.adjusted_predictions, x, others="typical"),
        "residuals(quantile)": partial(fit.residuals, "quantile"),
        "residuals(working)": partial(fit.residuals, "working"),
        "roc(new)": partial(fit.roc, new),
        "roc(partial)": lambda: fit.roc().partial_auc_ci((0.8, 1), samples=100),
        "cross_validate": partial(fit.cross_validate, **once),
        "cross_validate(leave_out)": partial(fit.cross_validate, leave_out=1),
        "bootstrap": partial(fit.bootstrap, 20),
        "bootstrap(.632+)": partial(fit.bootstrap, 20, method=".632+"),
        "validate": partial(fit.validate, new),
        "validate(by)": partial(fit.validate, new, by=group),
        "report": partial(fit.report, setting.folder / "one.html"),
        "save": lambda: gr.load(fit.save(setting.folder / "model.json", allow_rare=True)),
        "recalibrate": partial(fit.recalibrate, new, "slope"),
        "predict(terms)": partial(fit.predict, new, "terms"),
        "gr.added_value": lambda: gr.added_value(smaller(), fit, **once),
        "pickle": lambda: str(pickle.loads(pickle.dumps(fit))),
        "gr.compare": lambda: gr.compare(smaller(), fit),
        "gr.cross_validate": lambda: gr.cross_validate(smaller(), fit, **once),
        "gr.compare_roc": lambda: gr.compare_roc(fit.roc(), fit.roc(new), paired=False),
        "gr.grade": lambda: gr.grade(fit.roc().auc),
        "gr.report": lambda: gr.report(smaller(), fit, to=setting.folder / "two.html"),
    }


def member_calls(result: Result) -> dict[str, Callable[[], object]]:
    """Printing, and each public property or method that needs no argument."""
    calls = {"str": result.__str__, "notebook": result._repr_html_}
    for name, member in public_members(type(result)):
        if not inspect.isroutine(member) or inspect.ismethoddescriptor(member):
            calls[name] = partial(getattr, result, name)
        elif _takes_no_argument(method := getattr(result, name)):
            calls[name] = method
    return calls


def descendants(cls):
    for each in cls.__subclasses__():
        yield each
        yield from descendants(each)


def public_objects():
    for module in pkgutil.walk_packages(gr.__path__, "glmreport."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    exported = [getattr(gr, name) for name in gr.__all__] + [gr.datasets.heart, gr.datasets.t4]
    results = [each for each in descendants(Result) if each.__module__.startswith("glmreport.")]
    return dict.fromkeys([*exported, *results])


def public_members(cls: type) -> Iterator[tuple[str, object]]:
    return ((name, member) for name, member in inspect.getmembers(cls) if name[0] != "_")


def _takes_no_argument(method: Callable[..., object]) -> bool:
    try:
        inspect.signature(method).bind()
    except TypeError:
        return False
    return True
