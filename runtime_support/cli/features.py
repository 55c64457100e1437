"""The optional folders: whether this package has one, and whether it can be used."""

from importlib.util import find_spec

from ..errors import SetupError

# Each module that a feature imports, with what pip calls it.
NEEDS = {
    "server": {
        "starlette": "starlette",
        "uvicorn": "uvicorn",
        "cronsim": "cronsim",
        "python_multipart": "python-multipart",
    },
    "postgres": {"psycopg": "psycopg[binary]"},
    "temporal": {"temporalio": "temporalio"},
    "mcp": {"mcp": "mcp"},
}


def has_feature(name: str) -> bool:
    """One that was left out is a single file, which says so."""
    spec = find_spec(f"..{name}", __package__)
    return bool(spec and spec.origin and spec.submodule_search_locations)


def require_feature(name: str, for_what: str) -> None:
    if not has_feature(name):
        raise SetupError(f"{for_what} needs a package built with --feature {name}")
    missing = [pip for module, pip in NEEDS[name].items() if not find_spec(module)]
    if missing:
        names = " ".join(f'"{pip}"' if "[" in pip else pip for pip in missing)
        raise SetupError(f"{for_what} needs more packages: pip install {names}")
