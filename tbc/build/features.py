"""The optional folders of the support library, and what a package depends on."""

import re
from collections.abc import Iterable

from tbc.build.errors import UsageError
from tbc.diagnostics import one_of

ALWAYS_REQUIRED = ("aiohttp>=3.13.3", "msgspec>=0.21")

FEATURES = {
    "mcp": ("mcp>=2.4",),
    "otel": ("opentelemetry-api>=1.27",),
    "postgres": ("psycopg[binary]>=3.2",),
    "pydantic_ai": ("pydantic-ai-slim>=2.85",),
    "server": (
        "cronsim>=2.6",
        "python-multipart>=0.0.18",
        "starlette>=1.0",
        "uvicorn>=0.30",
    ),
    "temporal": ("temporalio>=1.38",),
}


def known_features(names: Iterable[str]) -> tuple[str, ...]:
    """`names`, sorted and each once."""
    features = tuple(sorted(set(names)))
    for name in features:
        if name not in FEATURES:
            raise UsageError(
                f"There is no feature `{name}`", hint=f"Use {one_of(list(FEATURES))}."
            )
    return features


def not_installed(features: Iterable[str]) -> list[str]:
    """Those of their requirements that this Python lacks, whatever the version."""
    needed = sorted(each for name in features for each in FEATURES[name])
    if not needed:
        return []
    from importlib.metadata import distributions

    names = (re.split(r"[^\w-]", each)[0] for each in needed)
    return [
        requirement
        for requirement, name in zip(needed, names, strict=True)
        if not any(distributions(name=name))
    ]


def requirements(features: Iterable[str]) -> list[str]:
    """The distributions that a package with these features needs."""
    return sorted(set(ALWAYS_REQUIRED).union(*(FEATURES[name] for name in features)))
