"""What the tables have in common."""

from collections.abc import Mapping
from zlib import crc32

import msgspec

from ..durable.encoding import encode

_decode_labels = msgspec.json.Decoder(dict[str, str]).decode


def checksum(first: str, second: str) -> int:
    """Of a row's texts. SQLite notices a broken page, but not a changed digit."""
    return crc32((first + second).encode())


def read_labels(text: str) -> dict[str, str]:
    return {} if text == "{}" else _decode_labels(text)


def label_tests(labels: Mapping[str, str]) -> tuple[list[str], list[object]]:
    """SQL that rules out most rows without these labels. Check those that it leaves."""
    pairs: list[object] = [encode({k: v})[1:-1] for k, v in labels.items()]
    return ["instr(labels, ?)"] * len(pairs), pairs
