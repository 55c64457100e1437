"""The LALR parser for grammar.lark.

Analysing the grammar takes longer than parsing most projects, so lark's result is kept
beside it in grammar.json, as plain data. The top of grammar.lark says how to renew it.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any
from zlib import crc32

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from tbc.syntax.builder import Builder

_FOLDER = files(__package__)


@cache
def lalr() -> lark.Lark:
    stored = json.loads(_FOLDER.joinpath("grammar.json").read_bytes())
    if stored["made_from"] != _fingerprint():
        stored = analyse()  # Another lark may lay its tables out differently.
    stored["data"]["options"]["transformer"] = Builder()

    # JSON has turned the tables' integer keys into text.
    table = stored["data"]["parser"]["parser"]
    stored["memo"] = _by_number(stored["memo"])
    table["tokens"] = _by_number(table["tokens"])
    table["states"] = {int(n): _by_number(row) for n, row in table["states"].items()}
    return lark.Lark.load(stored)


@cache
def terminals() -> dict[str, str]:
    """Lark's name for each keyword and mark."""
    return {terminal.pattern.value: terminal.name for terminal in lalr().terminals}


def analyse() -> dict[str, Any]:
    parser = lark.Lark(_grammar(), parser="lalr", lexer="basic")
    data, memo = parser.memo_serialize([TerminalDef, Rule])
    return {"made_from": _fingerprint(), "data": data, "memo": memo}


def _grammar() -> str:
    return _FOLDER.joinpath("grammar.lark").read_text(encoding="utf-8")


def _fingerprint() -> str:
    return f"lark {lark.__version__}, grammar {crc32(_grammar().encode()):08x}"


def _by_number(mapping: dict[Any, Any]) -> dict[int, Any]:
    return {int(key): value for key, value in mapping.items()}
