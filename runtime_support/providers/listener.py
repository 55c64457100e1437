"""Reports a reply while it arrives: its reasoning, and a Text answer in prose or JSON.

What cannot be followed here, the decision loop reports once it has the whole answer.
"""

import re
from collections.abc import Callable
from typing import Self

import msgspec

from ..provider import Request

# What comes before the answer's first character in the arguments of `give`.
GIVE_OPENING = r'\s*\{\s*"result"\s*:\s*"'
LONGEST_OPENING = 200

# As much of a JSON string as can be decoded alone: half a surrogate pair cannot.
_DECODABLE = (
    r'(?:[^"\\]+|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4})*+'
)
_LONGEST_ESCAPE = len(r"\ud83d\ude00")


class Listener:
    """Follows one reply, and passes it on piece by piece."""

    def __init__(
        self,
        on_text: Callable[[str], None] | None,
        on_reasoning: Callable[[str], None] | None = None,
        opening: str = GIVE_OPENING,
    ) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self._opening = opening
        self._pending = ""
        self._inside = self._ended = False
        self._blank: list[str] = []
        self._begun = False

    @classmethod
    def of(cls, request: Request, opening: str = GIVE_OPENING) -> Self | None:
        """None if the host is not listening."""
        # A host that makes its own requests need not know of reasoning.
        on_text, on_reasoning = request.on_text, getattr(request, "on_reasoning", None)
        return cls(on_text, on_reasoning, opening) if on_text or on_reasoning else None

    def reasoning(self, piece: str | None) -> None:
        if piece and self._on_reasoning:
            self._on_reasoning(piece)

    def prose(self, piece: str) -> None:
        """Take the next piece of plain text."""
        # Many models put blank lines before a tool call, so those wait for a word.
        self._blank.append(piece)
        if not self._inside and (self._begun or piece.strip()):
            self._report("".join(self._blank))
            self._blank.clear()

    def json(self, piece: str) -> None:
        """Take the next piece of the JSON text that may hold the answer."""
        if self._ended:
            return
        text = self._pending + piece
        if not self._inside:
            opening = re.match(self._opening, text)
            if opening is None:
                self._pending, self._ended = text, len(text) > LONGEST_OPENING
                return
            self._inside, text = True, text[opening.end() :]
        decodable = re.match(_DECODABLE, text)
        end = decodable.end() if decodable else 0
        rest = self._pending = text[end:]
        self._ended = rest.startswith('"') or len(rest) > _LONGEST_ESCAPE
        try:
            self._report(msgspec.json.decode(f'"{text[:end]}"', type=str))
        except ValueError:
            self._ended = True  # The loop refuses these arguments, and asks again.

    def _report(self, piece: str) -> None:
        if piece and self._on_text:
            self._begun = True
            self._on_text(piece)
