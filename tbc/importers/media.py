"""Which of a body's or a reply's media types a handler can use."""

import re
from collections.abc import Mapping

from . import openapi_nodes as nodes
from .model import Unsupported

JSON = re.compile(r"application/([\w.+-]+\+)?json")
FORM = re.compile(r"application/x-www-form-urlencoded")
TEXT = re.compile(r"text/(?!event-stream)[\w.+-]+|application/([\w.+-]+\+)?(xml|yaml)")
ANY = re.compile(r"(\*|application)/\*")


def first_media(
    content: Mapping[str, nodes.Media | None], *wanted: re.Pattern[str]
) -> tuple[str, nodes.Media]:
    """The first of the `wanted` media types on offer."""
    for pattern in wanted:
        for offered, media in content.items():
            media_type = offered.partition(";")[0].strip().lower()
            if pattern.fullmatch(media_type):
                media_type = "application/json" if pattern is ANY else media_type
                return media_type, media or nodes.Media()
    raise Unsupported(f"it is {' or '.join(content) or 'of no stated type'}")
