"""Keeps the values of a run's secrets out of everything that leaves a handler."""

import json
from collections.abc import Mapping
from functools import cached_property
from traceback import format_exception
from urllib.parse import quote, quote_plus

from ..values.json_form import json_text, json_text_of, to_json
from ..values.scalars import Codec


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values

    @cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        """Each secret's name with each form it takes in messages, longest first."""
        found = []
        for name, value in self.values.items():
            forms = (
                value,
                value.strip() or value,
                repr(value)[1:-1],
                repr(value.encode(errors="replace"))[2:-1],
                json.dumps(value)[1:-1],
                _escaped(value),
                quote(value, errors="replace"),
                quote(value, safe="", errors="replace"),
                quote_plus(value, errors="replace"),
            )
            found += [(name, form) for form in dict.fromkeys(forms)]
        return sorted(found, key=lambda pair: -len(pair[1]))

    def scrub(self, text: str) -> str:
        for name, form in self._spellings:
            text = text.replace(form, f"<secret {name}>")
        return text

    def found_in(self, codec: Codec, value: object) -> str | None:
        """The name of a secret that a value holds, if it holds one."""
        if not self.values:
            return None
        whole = json_text_of(codec, value)
        for name, form in self._spellings:
            suspect = _escaped(form) in whole
            if suspect and any(form in text for text in _texts(to_json(value), [])):
                return name
        return None

    def taint(self, error: BaseException) -> bool:
        """Whether an exception, or any chained to it, would show a secret."""
        if not self.values:
            return False
        shown = "".join(format_exception(error))
        chain, seen = [error], set()
        while chain:
            if id(link := chain.pop()) not in seen:
                seen.add(id(link))
                shown += f"{link.args!r}{vars(link)!r}"
                chain += filter(None, (link.__cause__, link.__context__))
        return self.scrub(shown) != shown


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _texts(data: object, into: list[str]) -> list[str]:
    """Text and numbers only: a secret that equals a field's name has not leaked."""
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            _texts(item, into)
    elif isinstance(data, str):
        into.append(data)
    elif data is not None and not isinstance(data, bool):
        into.append(json_text(data))
    return into


NO_SECRETS = Secrets({})
