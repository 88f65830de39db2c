"""Which factors of a term take contrasts and which a column for every level. formulaic chooses."""

from collections.abc import Collection, Iterator
from functools import lru_cache

import pandas as pd
from formulaic import ModelSpec
from formulaic.formula import SimpleFormula
from formulaic.parser.types import Factor, Term

# Variables that are multiplied together, each with whether it is reduced to contrasts.
Product = tuple[tuple[str, bool], ...]


def choose_coding(
    terms: tuple[tuple[str, ...], ...], has_intercept: bool, factors: Collection[str]
) -> Iterator[tuple[Product, ...]]:
    """The products of each term. It has several only where, as in a bare a:b, margins lack."""
    # Terms overlap only if they have the same numeric variables, so each such family is apart.
    families: dict[frozenset[str], set[frozenset[str]]] = {}
    if has_intercept:
        families[frozenset()] = {frozenset()}
    for term in terms:
        own = [variable for variable in term if variable in factors]
        crossed = frozenset(own)
        earlier = families.setdefault(frozenset(term) - crossed, set())
        if all(crossed - {variable} in earlier for variable in own):
            # With every margin in the model there is nothing to choose.
            yield (tuple((variable, variable in crossed) for variable in term),)
        else:
            shared = frozenset(frozenset(map(own.index, other & crossed)) for other in earlier)
            products = [{own[i]: reduced for i, reduced in p} for p in _ask(len(own), shared)]
            yield tuple(
                tuple((v, product.get(v, False)) for v in term if v in product or v not in crossed)
                for product in products
            )
        earlier.add(crossed)


@lru_cache(maxsize=1024)
def _ask(count: int, earlier: frozenset[frozenset[int]]) -> list[list[tuple[int, bool]]]:
    """formulaic's coding for `count` crossed factors, after terms that cross some of them."""
    names = [f"f{index}" for index in range(count)]
    stand_in = pd.DataFrame({name: pd.Categorical(["a", "b"]) for name in names})
    widest = [some for some in earlier if not any(some < other for other in earlier)]
    terms = [
        Term([Factor(names[i], eval_method="lookup") for i in sorted(some)])
        if some
        else Term([Factor("1", eval_method="literal")])
        for some in (*widest, range(count))
    ]
    matrix = ModelSpec(SimpleFormula(terms), output="numpy").get_model_matrix(stand_in)
    structure = matrix.model_spec.structure  # type: ignore[union-attr]
    return [
        [(names.index(scoped.factor.expr), scoped.reduced) for scoped in product.factors]
        for product in structure[-1].scoped_terms
    ]
