"""Writes lines out, breaking inside brackets where they do not fit."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tbc.fmt.pieces import Comment, Group, Line, Piece, Word
from tbc.syntax.literals import TRIPLE_QUOTE, dedent

WIDTH = 88
_INDENT = "    "
_SMALL_GROUP = 3  # Words. Breaking `text(order.total)` would help no reader.


def print_lines(lines: list[Line]) -> str:
    printer = _Printer()
    for line in _with_parentheses(lines):
        if line.blank_before:
            printer.output.append("\n")
        for depth, pieces in enumerate(_folded(line), line.depth):
            printer.write_pieces(pieces, depth)
            printer.end_row(depth)
    return "".join(printer.output)


def _with_parentheses(lines: list[Line]) -> list[Line]:
    """A long condition gets them, so that it can break at its loosest operator."""
    result: list[Line] = []
    is_new = False
    for line in lines:
        first, room = _first(line.pieces[0]), WIDTH - len(_INDENT * line.depth)
        if is_new and first.text == "else" and line.depth > result[-1].depth:
            result[-1].fold = len(result[-1].pieces)
            result[-1].pieces += [replace(first, spaced=True), *line.pieces[1:]]
            is_new = False
            continue
        start, end = line.condition, line.fold or len(line.pieces)
        inside = line.pieces[start:end]
        is_new = (
            start > 0
            and _width(line.pieces[:end]) > room
            and any(isinstance(each, Word) and each.looseness for each in inside)
            and not any(w.comments for each in inside for w in _flat_words(each))
        )
        if is_new:
            group = Group(Word("(", True), [inside], Word(")", False), False, False)
            pieces = [*line.pieces[:start], group, *line.pieces[end:]]
            line = replace(line, pieces=pieces, fold=line.fold and start + 1)
        result.append(line)
    return result


def _folded(line: Line) -> list[list[Piece]]:
    """A line that is too long goes on below, unless its brackets break anyway."""
    room = WIDTH - len(_INDENT * line.depth)
    if not line.fold or _width(line.pieces) <= room:
        return [line.pieces]
    first, rest = line.pieces[: line.fold], line.pieces[line.fold :]
    is_broken = isinstance(first[-1], Group) and _width(first) > room
    return [line.pieces] if is_broken else [first, rest]


class _Printer:
    def __init__(self) -> None:
        self.output: list[str] = []
        self._column = 0
        self._comments: tuple[Comment, ...] = ()  # To be written when the row ends.

    def write_pieces(self, pieces: Sequence[Piece], depth: int, tail: int = 0) -> None:
        """`tail` is the width of what must follow on the same row."""
        # A group has to fit with what follows it, up to the next place to break.
        tails = []
        for piece in reversed(pieces):
            tails.append(tail)
            if isinstance(piece, Group) and not _is_small(piece):
                tail = _width([piece.opening])
            else:
                tail += _width([piece])
        for piece, tail in zip(pieces, reversed(tails), strict=True):
            if isinstance(piece, Word):
                self._write(piece, depth)
            else:
                self._write_group(piece, depth, tail)

    def end_row(self, depth: int) -> None:
        for index, comment in enumerate(self._comments):
            alone = comment.own_line or index
            self.output += f"\n{_INDENT * depth}" if alone else "  ", comment.text
        self.output.append("\n")
        self._column, self._comments = 0, ()

    def _write_group(self, group: Group, depth: int, tail: int) -> None:
        if self._comments:
            self.end_row(depth)
        if _is_rigid(group):
            flat = False
        else:
            flat = _is_small(group) or self._fits([group], depth, tail)
        if flat:
            for word in _flat_words(group):
                self._write(word, depth)
        elif _hugs(group):
            self._write(group.opening, depth)
            first, *others = group.items[0]
            self.write_pieces([_unspaced(first), *others], depth, tail + 1)
            self._write(Word(")", False, comments=group.closing.comments), depth)
        else:
            self._write(group.opening, depth)
            for item in group.items:
                self.end_row(depth + 1)
                self._write_item(item, depth + 1, tail=group.takes_commas)
                self.output.append("," * group.takes_commas)
            self.end_row(depth + 1)
            self._write(group.closing, depth)

    def _write_item(self, item: Sequence[Piece], depth: int, tail: int) -> None:
        """Inside brackets, a row may also break before its loosest operators."""
        looseness = [p.looseness if isinstance(p, Word) else 0 for p in item]
        loosest = max(looseness[1:], default=0)
        if not loosest or self._fits(item, depth, tail):
            self.write_pieces(item, depth, tail)
            return
        cuts = [at for at in range(1, len(item)) if looseness[at] == loosest]
        for start, end in zip([0, *cuts], [*cuts, len(item)], strict=True):
            if start:
                self.end_row(depth)
            self._write_item(item[start:end], depth, tail * (end == len(item)))

    def _fits(self, pieces: Sequence[Piece], depth: int, tail: int) -> bool:
        start = self._column or len(_INDENT * depth) - _first(pieces[0]).spaced
        return start + _width(pieces) + tail <= WIDTH

    def _write(self, word: Word, depth: int) -> None:
        if self._comments:
            self.end_row(depth)
        text = _reindented(word.text, depth + 1) if "\n" in word.text else word.text
        text = (" " * word.spaced if self._column else _INDENT * depth) + text
        self.output.append(text)
        _, line_break, last_row = text.rpartition("\n")
        self._column = len(last_row) + (0 if line_break else self._column)
        self._comments = word.comments


def _flat_words(piece: Piece) -> Iterator[Word]:
    """The words of a piece as they stand on one row."""
    if isinstance(piece, Word):
        yield piece
        return
    padded = piece.padded and bool(piece.items)
    yield piece.opening
    for index, (first, *others) in enumerate(piece.items):
        if index:
            yield Word(",", spaced=False)
        for inner in (first if index or padded else _unspaced(first), *others):
            yield from _flat_words(inner)
    yield Word(piece.closing.text, padded, comments=piece.closing.comments)


def _width(pieces: Sequence[Piece]) -> int:
    """Of text over several lines, only the opening quotes share the row."""
    words = (word for piece in pieces for word in _flat_words(piece))
    return sum(w.spaced + (3 if "\n" in w.text else len(w.text)) for w in words)


def _first(piece: Piece) -> Word:
    return piece if isinstance(piece, Word) else piece.opening


def _unspaced(piece: Piece) -> Piece:
    word = replace(_first(piece), spaced=False)
    return word if isinstance(piece, Word) else replace(piece, opening=word)


def _is_rigid(group: Group) -> bool:
    """Whether a comment or a long text keeps the group from standing on one row."""
    *inside, _ = _flat_words(group)
    return any(word.comments or "\n" in word.text for word in inside)


def _is_small(group: Group) -> bool:
    words = [piece for item in group.items for piece in item]
    simple = len(group.items) == 1 and all(isinstance(word, Word) for word in words)
    short = (
        simple
        and (group.opening.text == "(" or not group.takes_commas)
        and len(words) <= _SMALL_GROUP
    )
    return not words or (short and not any(_first(word).looseness for word in words))


def _hugs(group: Group) -> bool:
    """Whether it is a call like `sum([…])`, whose one argument breaks for it."""
    if group.opening.text != "(" or len(group.items) != 1:
        return False
    *words, last = group.items[0]
    return (
        isinstance(last, Group)
        and not (_is_small(last) or last.closing.comments or group.opening.comments)
        and all(isinstance(w, Word) and not (w.comments or w.looseness) for w in words)
    )


def _reindented(text: str, depth: int) -> str:
    """Long text with its quotes on rows of their own, unless that would change it."""
    prefix, _, inside = text.removesuffix(TRIPLE_QUOTE).partition(TRIPLE_QUOTE)
    value, margin = dedent(inside), _INDENT * depth
    rows = [margin + row if row else "" for row in value.split("\n")]
    moved = "\n".join(["", *rows, margin])
    if dedent(moved) != value:
        return text
    return f"{prefix}{TRIPLE_QUOTE}{moved}{TRIPLE_QUOTE}"
