"""Keeps text from users and models from acting on a terminal."""

import re

# Control characters but tab and newline, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")
