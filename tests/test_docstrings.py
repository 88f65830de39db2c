"""`help()` has something to say of every public name, and of every result and its members."""

import inspect
from functools import cached_property

from public_calls import public_objects


def undocumented():
    for each in public_objects():
        # A dataclass without a docstring is given its signature as one.
        if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}("):
            yield each, None
        if not inspect.isclass(each):
            continue
        for name, member in vars(each).items():
            is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
            versions = [vars(base)[name] for base in each.__mro__ if name in vars(base)]
            if is_code and name[0] != "_" and not any(found.__doc__ for found in versions):
                yield each, name


def test_every_public_name_has_a_docstring():
    assert [(each.__name__, member) for each, member in undocumented()] == []
