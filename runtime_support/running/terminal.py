"""Keeps text from users and models from acting on a terminal."""

import re

_ACTIVE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029"  # controls, but tab and newline
    "\u202a-\u202e\u2066-\u2069"  # they reorder text
    "\u200b\u2060-\u2064\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]"  # they hide it
)


def plain(text: str) -> str:
    return re.sub(_ACTIVE, lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")
