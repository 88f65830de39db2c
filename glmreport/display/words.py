"""Small pieces of English."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    """`a, b and c`, cut short where there are many."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spaced(*parts: str) -> str:
    """Words or sentences in a row, less the empty ones."""
    return " ".join(filter(None, parts))


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]


def sentence(clause: str) -> str:
    return f"{upper_first(clause)}."
