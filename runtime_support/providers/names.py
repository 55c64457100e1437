"""A provider from one piece of text, as a flag or a setting would hold it."""

from ..errors import SetupError
from .anthropic import Anthropic
from .openai import OpenAI


def named(model: str, *, base_url: str | None = None) -> OpenAI | Anthropic:
    """The provider for `openai:NAME` or `anthropic:NAME`."""
    vendor, _, name = model.partition(":")
    if name and vendor.lower() == "openai":
        return OpenAI(name, base_url=base_url)
    if name and vendor.lower() == "anthropic":
        return Anthropic(name, base_url=base_url)
    raise SetupError(f"a model is openai:NAME or anthropic:NAME, not {model!r}")
