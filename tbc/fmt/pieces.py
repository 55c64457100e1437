"""A file as the formatter sees it: lines of words, bracketed groups and comments."""

from __future__ import annotations

from msgspec import Struct


class Comment(Struct, frozen=True):
    text: str
    own_line: bool


class Word(Struct):
    """A token, or the whole of an `f"…"` text, and the comments that follow it."""

    text: str
    spaced: bool  # Whether a space parts it from the word before.
    looseness: int = 0  # How good a place to break the line is just before it.
    comments: tuple[Comment, ...] = ()


class Group(Struct):
    """Brackets, and the items between their commas."""

    opening: Word
    items: list[list[Piece]]
    closing: Word
    takes_commas: bool
    padded: bool  # Whether spaces stand inside its brackets, as in `record T { … }`.


Piece = Word | Group


class Line(Struct):
    """A line of code with all that its brackets join to it, or a comment alone.

    If it is too long, it may go on in an indented line from the piece at `fold`.
    The condition of a check or a gate starts at the piece at `condition`.
    """

    depth: int
    blank_before: bool
    pieces: list[Piece]
    fold: int = 0
    condition: int = 0
