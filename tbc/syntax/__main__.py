"""Prints the contents of grammar.json, for use after a change to grammar.lark."""

import json

from tbc.syntax.grammar import analyse

print(json.dumps(analyse(), separators=(",", ":")))
