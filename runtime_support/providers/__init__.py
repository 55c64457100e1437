"""Real models behind the Provider seam, and the types for writing a provider.

Importing this is cheap: aiohttp is loaded by the first request.
"""

from ..provider import (
    AssistantMessage,
    Json,
    Message,
    Prices,
    Provider,
    Reply,
    Request,
    Tokens,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from .anthropic import Anthropic
from .names import named
from .openai import OpenAI

__all__ = [
    "Anthropic",
    "AssistantMessage",
    "Json",
    "Message",
    "OpenAI",
    "Prices",
    "Provider",
    "Reply",
    "Request",
    "Tokens",
    "ToolCall",
    "ToolMessage",
    "ToolSpec",
    "UserMessage",
    "named",
]
