"""Sorts a message's files into what a model can be shown: images, PDFs and text."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..deciding.view import is_text, media_type_of, text_of
from ..errors import UnreadableFile
from ..provider import FileData, Request, ToolMessage, UserMessage
from ..values import json_text

# In base64 it still fits the 32 MB that Anthropic allows a request.
LARGEST_FILE = 20_000_000
# How each begins, in base64. Many a `.jpg` is another of these, which Claude refuses.
IMAGE_TYPES = {
    "image/png": "iVBORw0KGg",
    "image/jpeg": "/9j/",
    "image/gif": "R0lGOD",
    "image/webp": "UklGR",
}
PDF = "application/pdf"


class Part(NamedTuple):
    """Part of a message. `content` is text, or for an image or a PDF base64."""

    kind: Literal["text", "image", "pdf"]
    content: str
    name: str = ""
    media_type: str = ""

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.content}"


def parts_of(
    message: UserMessage | ToolMessage, largest_image: int = LARGEST_FILE
) -> list[Part]:
    """Its files, each after its name. Of one that cannot be shown, a note says why."""
    parts = []
    for file in message.get("files", ()):
        heading = f"File {json_text(file['name'])}"
        try:
            part = _part(file, largest_image)
        except ValueError as problem:
            parts.append(Part("text", f"{heading} cannot be shown: {problem}"))
        else:
            if part.kind == "text":
                parts.append(Part("text", f"{heading}:\n{part.content}"))
            else:
                parts += [Part("text", f"{heading}:"), part]
    return parts


def check_newest(request: Request, largest_image: int = LARGEST_FILE) -> None:
    """Refuse a file that cannot be shown, of the inputs or results that are new.

    An older one only gets its note, or one bad file would end a whole session.
    """
    for file in _newest(request):
        try:
            _part(file, largest_image)
        except ValueError as problem:
            raise UnreadableFile(
                f"the model cannot be shown the file {file['name']!r}: {problem}"
            ) from None


def mention_of_newest(request: Request) -> str:
    """For the end of a server's refusal, which seldom says what file it is about."""
    names = [repr(file["name"]) for file in _newest(request) if not is_text(file)]
    return f" (it was sent {', '.join(names)})" if names else ""


def start_of_newest(request: Request) -> int:
    """The index of the inputs, or the first of the results, that this turn answers."""
    messages = request.messages
    # On the last step, a message that says so follows them.
    users, start = 1 + getattr(request, "last_step", False), len(messages)
    while users and start and messages[start - 1]["role"] != "assistant":
        start -= 1
        users -= messages[start]["role"] == "user"
    return start


def _newest(request: Request) -> Iterator[FileData]:
    for message in request.messages[start_of_newest(request) :]:
        if message["role"] != "assistant":
            yield from message.get("files", ())


def _part(file: FileData, largest_image: int) -> Part:
    media_type, data = media_type_of(file), file["data"]
    media_type = "image/jpeg" if media_type == "image/jpg" else media_type
    if is_image := media_type in IMAGE_TYPES:
        actual = (kind for kind, start in IMAGE_TYPES.items() if data.startswith(start))
        media_type = next(actual, media_type)
    if not (is_image or media_type == PDF or is_text(file)):
        raise ValueError(
            f"its type is {media_type!r}, and a model takes only text, PDF, PNG, JPEG, "
            "GIF and WebP"
        )
    size = len(data) * 3 // 4 - data[-2:].count("=")
    if size > (limit := largest_image if is_image else LARGEST_FILE):
        raise ValueError(f"it has {size:,} bytes, and the limit is {limit:,}")
    if is_image or media_type == PDF:
        name = file["name"] or "file.pdf"  # OpenAI demands one for a PDF.
        return Part("image" if is_image else "pdf", data, name, media_type)
    try:
        return Part("text", text_of(file))
    except ValueError:
        raise ValueError(
            "it is not UTF-8, nor in a charset that its media type names, as in "
            "'text/plain; charset=cp1252'"
        ) from None
