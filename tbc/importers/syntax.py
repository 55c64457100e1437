"""The text of a description, in JSON or YAML -> JSON-shaped data."""

import re
from typing import Any

import msgspec

from .model import Unsupported

_MAX_YAML_DEPTH = 200

# OpenAPI asks for YAML 1.2. PyYAML's own rules are 1.1's, which would turn a field
# named `on` or the country `NO` into a Boolean, and `2024-01-01` into a date.
_YAML_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "//", "/*"))


def parse(text: str) -> object:
    """The data in JSON or YAML text."""
    if text.lstrip().startswith(("//", "/*")):
        raise Unsupported("it starts with a comment, which JSON does not allow")
    try:
        return msgspec.json.decode(text) if is_json(text) else _parse_yaml(text)
    except msgspec.DecodeError as error:
        raise Unsupported(str(error)) from None


def _parse_yaml(text: str) -> object:
    import yaml

    class Loader(yaml.CSafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            # Dropping repeats keeps merges of merges (`<<`) from doubling each time.
            super().flatten_mapping(node)
            pairs = {self.construct_scalar(pair[0]): pair for pair in node.value}
            node.value = list(pairs.values())

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            # Keys are text in JSON, so the status `200:` is "200".
            self.flatten_mapping(node)
            return {
                self.construct_scalar(key): self.construct_object(item, deep)
                for key, item in node.value
            }

    Loader.yaml_implicit_resolvers = {
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"))
            for tag, pattern in _YAML_SCALARS.items()
        ]
    }
    try:
        # The C loader recurses without a guard, so the depth is measured first.
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                raise Unsupported(f"it nests more than {_MAX_YAML_DEPTH} levels deep")
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise Unsupported(f"YAML is malformed: {reason}") from None
