"""The one scrubber: keeps secrets out of all that leaves a handler or a provider."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from traceback import format_exception

from ..values import Codec, json_text


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values

    def beside(self, concealed: Iterable[str]) -> "Secrets":
        """With texts that a handler has made of its secrets, or fetched with them."""
        more = {f"#{n}": text for n, text in enumerate(sorted(concealed), 1) if text}
        return Secrets({**more, **self.values}) if more else self

    @cached_property
    def _patterns(self) -> list[tuple[str, re.Pattern[str]]]:
        """Longest first, since one secret may hold another."""
        return [
            (name, re.compile("".join(map(_any_spelling, value.strip() or value))))
            for name, value in sorted(self.values.items(), key=lambda s: -len(s[1]))
        ]

    def scrub(self, text: str) -> str:
        for name, pattern in self._patterns:
            text = f"<secret {name}>".join(pattern.split(text))
        return text

    def found_in(self, value: object, codec: Codec | None = None) -> str | None:
        """The name of a secret that a checked value holds, if it holds one."""
        if codec and codec.is_native():
            # Far sooner than a walk, and it holds all that a walk would meet.
            with suppress(ValueError):
                if not self._first_in(json_text(value)):
                    return None
        return self._first_in("\0".join(_texts(value))) if self.values else None

    def _first_in(self, text: str) -> str | None:
        return next((name for name, p in self._patterns if p.search(text)), None)

    def taint(self, error: BaseException) -> bool:
        """Whether an exception, or any chained to it, would show a secret."""
        if not self.values:
            return False
        try:
            shown = "".join(format_exception(error))
            chain, seen = [error], set()
            while chain:
                if id(link := chain.pop()) not in seen:
                    seen.add(id(link))
                    shown += f"{link.args!r}{vars(link)!r}"
                    chain += filter(None, (link.__cause__, link.__context__))
                    chain += (
                        link.exceptions if isinstance(link, BaseExceptionGroup) else ()
                    )
        except Exception:  # what cannot be shown cannot be shown to be clean
            return True
        return self.scrub(shown) != shown


def _any_spelling(character: str) -> str:
    """As it is, or escaped for JSON, Python, a URL or HTML, once or several times."""
    if character.isascii() and character.isalnum():
        return character
    import json

    utf8 = character.encode(errors="surrogatepass")
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", -2).split()
    slashes = r"\\{1,8}"
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(f"{slashes}x{byte:02x}" for byte in utf8),
        "".join(f"{slashes}u{unit}" for unit in utf16),
        *(
            slashes + re.escape(quoted(character)[1:-1].removeprefix("\\"))
            for quoted in (ascii, json.dumps)
        ),
        *({" ": [r"\+"]}.get(character, [])),
        *([r"&#?\w{2,6};"] if character in "&<>\"'" else []),
    ]
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(character)})"


def _texts(value: object) -> Iterator[str]:
    """Not a record's field names: a secret that equals one has not leaked."""
    pending = [value]
    while pending:
        match item := pending.pop():
            case str():
                yield item
            case None | bool():
                pass
            case bytes():
                yield item.decode(errors="replace")
            case tuple() | list():
                pending += item
            case Mapping():
                pending += (*item, *item.values())
            case _ if dataclasses.is_dataclass(item):
                pending += (getattr(item, f.name) for f in dataclasses.fields(item))
            case _:
                yield str(item)


NO_SECRETS = Secrets({})
