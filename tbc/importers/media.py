"""Which of a body's or a reply's media types a handler uses, and how."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from .openapi_nodes import Media
from .schema import Schemas

Form: TypeAlias = Literal["json", "form", "multipart", "text", "file", "stream"]

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_TEXT = r"text/[\w.+-]+|application/([\w.+-]+\+)?(xml|yaml|sdp|x-ndjson|jsonl|graphql)"
# In the order of preference. The first pattern that a type matches decides.
_FORMS: tuple[tuple[Form, str], ...] = (
    ("json", r"(application|text)/([\w.+-]+\+)?json"),
    ("form", FORM),
    ("multipart", MULTIPART),
    ("json", r"(\*|application)/\*(\+json)?"),
    ("text", rf"(?!text/event-stream)({_TEXT})"),
    ("file", r"(?!text/event-stream).*"),
    ("stream", r".*"),
)


class Chosen(NamedTuple):
    form: Form
    media_type: str
    media: Media


def plain(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def choose(content: Mapping[str, object], schemas: Schemas) -> Chosen:
    """The best of the media types on offer, of which there is at least one."""
    form, offered = next(
        (form, offered)
        for form, pattern in _FORMS
        for offered in content
        if re.fullmatch(pattern, plain(offered), re.DOTALL)
    )
    media = schemas.document.follow(content[offered] or {}, Media)
    if form == "json" and schemas.readable(media.schema).is_binary:
        form = "file"
    if form == "json" and "*" in offered:
        offered = "application/json"
    # A parameter may choose a version. The charset is ours to choose.
    offered = re.sub(r";\s*charset=[^;]*", "", offered, flags=re.IGNORECASE)
    usable = form != "multipart" and offered.isascii() and offered.isprintable()
    return Chosen(form, offered if usable else MULTIPART, media)
