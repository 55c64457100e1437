"""A description as JSON-shaped data, and following its `$ref`s from file to file."""

import json
import posixpath
import re
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec

from .model import Unsupported

T = TypeVar("T")

MAX_BYTES = 64 * 2**20
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")


def shaped(data: object, shape: type[T]) -> T:
    """`data` as a `shape`, which it has to fit."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise Unsupported(f"the description is malformed: {error}") from None


class Document:
    """`read` gives the data of another file, by its path from the folder of `name`."""

    def __init__(
        self, root: object, name: str = "", read: Callable[[str], object] | None = None
    ) -> None:
        self.root = root
        self._read = read
        self._files: dict[str, object] = {"": root, name: root}

    def target(self, ref: object) -> Any:
        if not isinstance(ref, str):
            raise Unsupported("a `$ref` is not text")
        address, _, pointer = ref.partition("#")
        if _URL.match(address) or (address and not self._read):
            raise Unsupported(f"`{ref}` is outside the description, and never fetched")
        if pointer and not pointer.startswith("/"):
            raise Unsupported(f"`{ref}` names an anchor, and only paths are followed")
        node: Any = self._file(unquote(address))
        try:
            for step in _steps(pointer):
                node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            raise Unsupported(f"`{ref}` refers to nothing") from None
        return node

    def resolve(self, node: object) -> Any:
        """What `node` refers to in the end, with what stood beside each reference."""
        seen = set()
        while isinstance(node, dict) and isinstance(ref := node.get("$ref"), str):
            if ref in seen:
                raise Unsupported(f"`{ref}` refers to itself")
            seen.add(ref)
            beside = {key: item for key, item in node.items() if key != "$ref"}
            node = self.target(ref)
            if beside and isinstance(node, dict):
                node = node | beside
        return node

    def follow(self, node: object, shape: type[T]) -> T:
        return shaped(self.resolve(node), shape)

    def _file(self, path: str) -> object:
        path = path and posixpath.normpath(path)
        if path not in self._files and self._read:
            try:
                self._files[path] = _rebased(self._read(path), path)
            except Unsupported as reason:
                self._files[path] = Unsupported(f"`{path}` cannot be read: {reason}")
        if isinstance(data := self._files[path], Unsupported):
            raise Unsupported(*data.args)
        return data


def _rebased(data: object, path: str) -> object:
    """The file at `path`, with its references made to start where the root's do."""

    def rebase(ref: str) -> str:
        if ref.startswith("#"):
            return quote(path) + ref
        folder = quote(posixpath.dirname(path))
        return ref if _URL.match(ref) else posixpath.join(folder, ref)

    pending, seen = [data], set()
    while pending:
        node = pending.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, list):
            pending += node
            continue
        pending += node.values()
        if isinstance(ref := node.get("$ref"), str):
            node["$ref"] = rebase(ref)
        if "propertyName" in node and isinstance(mapping := node.get("mapping"), dict):
            node["mapping"] = {
                tag: rebase(to) if is_reference(to) else to
                for tag, to in mapping.items()
            }
    return data


def is_reference(target: object) -> bool:
    """A discriminator may map to a reference, or to the bare name of a schema."""
    return isinstance(target, str) and bool(re.search(r"[#/]|\.(json|ya?ml)$", target))


def name_in(ref: str) -> str:
    """The name of what `ref` refers to, or "" if that is only a part of something."""
    address, _, pointer = ref.partition("#")
    match _steps(pointer):
        case []:
            return posixpath.splitext(posixpath.basename(unquote(address)))[0]
        case [name] | [*_, "schemas" | "$defs" | "definitions", name]:
            return name
    return ""


def _steps(pointer: str) -> list[str]:
    escaped = unquote(pointer).split("/")[1:]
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
