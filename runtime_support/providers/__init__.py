"""Real models behind the Provider seam, and the types for writing a provider.

Importing this is cheap: aiohttp is loaded by the first request.
"""

from ..provider import (
    AssistantMessage,
    FileData,
    Json,
    KeptMessage,
    Message,
    Prices,
    Provider,
    Reply,
    Request,
    Shortening,
    Tokens,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from .anthropic import Anthropic
from .fallback import Fallback
from .names import named
from .openai import OpenAI

__all__ = [
    "Anthropic",
    "AssistantMessage",
    "Fallback",
    "FileData",
    "Json",
    "KeptMessage",
    "Message",
    "OpenAI",
    "Prices",
    "Provider",
    "Reply",
    "Request",
    "Shortening",
    "Tokens",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "UserMessage",
    "named",
]
