"""Which of the optional folders this package was built with."""

from importlib.util import find_spec

from ..errors import SetupError


def has_feature(name: str) -> bool:
    # A folder that holds only old bytecode is found too, but has no origin.
    spec = find_spec(f"..{name}", __package__)
    return bool(spec and spec.origin)


def require_feature(name: str, for_what: str) -> None:
    if not has_feature(name):
        raise SetupError(f"{for_what} needs a package built with --feature {name}")
