"""Any of pydantic-ai's models as a provider: `PydanticModel("bedrock:NAME")`."""

from .model import PydanticModel

__all__ = ["PydanticModel"]
