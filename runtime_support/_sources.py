"""Where each generated line and declaration came from. The build fills this in."""

from typing import Final

TABLE: Final = r"""{}"""
SECRETS: Final[tuple[str, ...]] = ()  # every one that a tool declares
USED: Final[tuple[str, ...] | None] = None  # the names of `tb` in generated code
