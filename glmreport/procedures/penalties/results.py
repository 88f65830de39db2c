"""What a penalised fit shows of its path and its tuning."""

from functools import partial

import pandas as pd

from glmreport.display.numbers import count, fixed, significant
from glmreport.display.table import facts
from glmreport.model import Fitted
from glmreport.plots.penalty import plot_path, plot_tuning
from glmreport.procedures.options import Penalty
from glmreport.procedures.penalties.path import Path
from glmreport.procedures.steps import PlottedStep, Step


def penalty_path(model: Fitted, penalty: Penalty, path: Path) -> Step:
    """The coefficients of the standardised columns, with a row for each strength."""
    how = "given" if penalty.strength else f"tuned by cross-validation, rule {penalty.rule}"
    pairs = [
        ("Type", f"{penalty.name} (mix {penalty.mix:g})"),
        ("Strength", f"{significant(path.strength)} ({how})"),
        ("Terms kept", f"{count(len(model.selected))} of {count(len(model.terms))}"),
        ("Effective df", f"{fixed(model.df_effective, 1)}, with the intercept"),
    ]
    if penalty.always:
        pairs.append(("Not penalised", ", ".join(penalty.always)))
    slopes, labels = path.thetas[:, 1:], model.design.labels[1:]
    return PlottedStep(
        "the path",
        pd.DataFrame(slopes, pd.Index(path.strengths, name="strength"), labels),
        [facts("Penalty", pairs)],
        partial(plot_path, path.strengths, slopes, labels, path.strength),
        _caption="Each coefficient for one standard deviation of its column, as the penalty "
        "weakens. The vertical line marks the strength used.",
    )


def tuning(path: Path) -> Step:
    """The mean held-out `deviance` and its `se`, with a row for each strength."""
    assert path.deviance is not None
    assert path.se is not None
    said = (
        f"Of {len(path.strengths)} strengths tried in {path.folds} folds, the one chosen had a "
        f"mean held-out deviance of {significant(path.deviance[path.chosen])}, against "
        f"{significant(path.deviance[0])} for the strongest."
    )
    index = pd.Index(path.strengths, name="strength")
    return PlottedStep(
        "the tuning",
        pd.DataFrame({"deviance": path.deviance, "se": path.se}, index),
        [said],
        partial(plot_tuning, path.strengths, path.deviance, path.se, path.strength),
        _caption="Mean deviance of held-out rows at each strength, with one standard error. It "
        "chose the strength, so it is too hopeful as an estimate of performance.",
        _is_printed=False,
    )
