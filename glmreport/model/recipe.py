"""What the user asked for, checked: everything about a fit except its rows."""

from dataclasses import dataclass

from glmreport.data.columns import Level
from glmreport.engine.families import FAMILIES, Family
from glmreport.engine.links import LINKS
from glmreport.errors import GlmReportError, check_choice, quoted
from glmreport.formula import Formula

SANDWICHES = ("HC0", "HC1", "HC2", "HC3")
_FAMILY_SPELLINGS = {"negbin": "negative_binomial", "normal": "gaussian"}


@dataclass(frozen=True, eq=False)
class Recipe:
    formula: Formula
    family: Family
    event: Level | None
    method: str  # "ml" or "firth"
    cov: str  # "model" or one of SANDWICHES, which is clustered if the sample has clusters
    missing: str  # "drop" or "raise"
    # Of weights, freq, sampling_weights and cluster, those given: the column, or None for an array.
    per_row: dict[str, str | None]

    @property
    def is_sampled(self) -> bool:
        """Whether the weights are sampling weights, under which there is no likelihood."""
        return "sampling_weights" in self.per_row

    @property
    def option_columns(self) -> dict[str, str]:
        """Those of `per_row` that name a column."""
        return {option: name for option, name in self.per_row.items() if name is not None}


def choose_family(family: str, link: str | None) -> Family:
    """R's spellings, such as `Gamma` and `inverse.gaussian`, work too."""
    name = family
    if isinstance(family, str):
        name = family.lower().replace(".", "_").replace(" ", "_").replace("-", "_")
        name = _FAMILY_SPELLINGS.get(name, name)
    if name in ("logit", "probit"):
        raise GlmReportError(f"{family!r} is a link, not a family. Use link={name!r}.")
    check_choice("family", name, FAMILIES)
    kind = FAMILIES[name]
    if link is not None and link not in kind.links:
        raise GlmReportError(
            f"link={link!r} does not go with the {name} family. Use one of {quoted(kind.links)}."
        )
    return kind(name, LINKS[link or kind.links[0]])


def choose_cov(cov: str | None, per_row: dict[str, str | None]) -> str:
    needs_sandwich = [option for option in ("cluster", "sampling_weights") if option in per_row]
    if cov is None:
        return "HC0" if needs_sandwich else "model"
    if cov == "cluster":
        if "cluster" not in per_row:
            raise GlmReportError("cov='cluster' needs the clusters. Name their column in cluster=.")
        return "HC0"
    cov = cov.upper() if isinstance(cov, str) and cov.upper() in SANDWICHES else cov
    check_choice("cov", cov, ("model", *SANDWICHES))
    if cov in ("HC2", "HC3") and "cluster" in per_row:
        raise GlmReportError(f"cov={cov!r} is not offered with cluster=. Use 'HC0' or 'HC1'.")
    if cov == "model" and needs_sandwich:
        raise GlmReportError(
            f"Model-based standard errors are wrong with {needs_sandwich[0]}=. Leave cov= out."
        )
    return cov


def check_recipe(recipe: Recipe) -> None:
    check_choice("method", recipe.method, ("ml", "firth"))
    check_choice("missing", recipe.missing, ("drop", "raise"))
    if recipe.is_sampled and "weights" in recipe.per_row:
        raise GlmReportError(
            "weights= and sampling_weights= cannot be used together. Give one of them; for "
            "numbers of trials, write the outcome as cbind(successes, failures)."
        )
    if recipe.method != "firth":
        return
    if (recipe.family.name, recipe.family.link.name) != ("binomial", "logit"):
        raise GlmReportError(
            "method='firth' is for the binomial family with the logit link. Use those, or "
            "leave method= out."
        )
    if recipe.cov != "model":
        raise GlmReportError(
            "method='firth' has no sandwich covariance. Leave out cov=, cluster= and "
            "sampling_weights=, or leave method= out."
        )
