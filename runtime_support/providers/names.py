"""A provider from one piece of text, as a flag or a setting would hold it."""

import os

from ..errors import SetupError
from .anthropic import Anthropic
from .openai import OpenAI

# Services that speak chat completions. Each one's key is in `NAME_API_KEY`.
_HOSTED = {
    "deepseek": "https://api.deepseek.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "xai": "https://api.x.ai/v1",
}
_OLLAMA = "http://localhost:11434/v1"


def named(model: str, *, base_url: str | None = None) -> OpenAI | Anthropic:
    """The provider for `VENDOR:NAME`. A vendor's key goes only to its own host."""
    vendor, _, name = model.partition(":")
    match name and vendor.lower():
        case "openai":
            return OpenAI(name, base_url=base_url)
        case "anthropic":
            return Anthropic(name, base_url=base_url)
        case "ollama":
            return OpenAI(name, base_url=base_url or _OLLAMA)
        case hosted if hosted in _HOSTED and base_url:
            return OpenAI(name, base_url=base_url)
        case hosted if hosted in _HOSTED:
            variable = f"{hosted.upper()}_API_KEY"
            if not (key := os.environ.get(variable)):
                raise SetupError(f"{model} has no key: set {variable}")
            return OpenAI(name, base_url=_HOSTED[hosted], api_key=key)
    raise SetupError(
        f"a model is openai:NAME or anthropic:NAME, not {model!r} (the other vendors "
        f"are {', '.join(_HOSTED)} and ollama)"
    )
