"""A description as JSON-shaped data: reading it, and following its local `$ref`s."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec

from .model import Unsupported

T = TypeVar("T")

MAX_BYTES = 64 * 2**20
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
    return text.lstrip().startswith("{")


def parse(text: str) -> object:
    """The data in JSON or YAML text."""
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


def shaped(data: object, shape: type[T]) -> T:
    """`data` as a `shape`, which it has to fit."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise Unsupported(f"the description is malformed: {error}") from None


class Document:
    """The root that `$ref`s start from. Nothing outside it is ever read."""

    def __init__(self, root: object) -> None:
        self.root = root

    def target(self, ref: object) -> Any:
        if not isinstance(ref, str):
            raise Unsupported("a `$ref` is not text")
        if ref != "#" and not ref.startswith("#/"):
            raise Unsupported(
                f"`{ref}` is not a path into this description, and is never fetched"
            )
        node: Any = self.root
        try:
            for step in steps(ref):
                node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            raise Unsupported(f"`{ref}` refers to nothing") from None
        return node

    def follow(self, node: object, shape: type[T]) -> T:
        """The `shape` at `node`, or at the end of its references."""
        seen = set()
        while isinstance(node, dict) and "$ref" in node:
            if id(node) in seen:
                raise Unsupported(f"`{node['$ref']}` refers to itself")
            seen.add(id(node))
            node = self.target(node["$ref"])
        return shaped(node, shape)

    @cached_property
    def one_way(self) -> set[int]:
        """The ids of the nodes that reach a `readOnly` or a `writeOnly`."""
        holders: defaultdict[int, list[int]] = defaultdict(list)
        marked: list[int] = []
        pending: list[Any] = [self.root]
        while pending:
            children = node = pending.pop()
            if isinstance(node, dict):
                children = list(node.values())
                if node.get("readOnly") is True or node.get("writeOnly") is True:
                    marked.append(id(node))
                if "$ref" in node:
                    with suppress(Unsupported):  # Reported where it is used.
                        children.append(self.target(node["$ref"]))
            for child in children:
                if isinstance(child, dict | list):
                    if id(child) not in holders:
                        pending.append(child)
                    holders[id(child)].append(id(node))
        found = set(marked)
        while marked:
            fresh = set(holders[marked.pop()]) - found
            found |= fresh
            marked += fresh
        return found


def steps(ref: str) -> list[str]:
    """The keys along a JSON pointer."""
    escaped = unquote(ref).split("/")[1:]
    return [step.replace("~1", "/").replace("~0", "~") for step in escaped]


def brief(data: Any, limit: int = 200) -> str:
    """`data` as JSON, cut short. Lazy, since YAML's aliases can make it vast."""
    text = ""
    encoder = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str)
    for piece in encoder.iterencode(data):
        text += piece
        if len(text) > limit:
            return text[:limit] + "..."
    return text
