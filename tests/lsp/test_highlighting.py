"""The editor's grammar knows every word that the compiler does."""

import json
import re

from tbc.check.built_ins import BUILT_INS
from tbc.syntax.grammar import terminals
from tests.syntax.trees import ROOT


def test_every_keyword_and_built_in_is_highlighted():
    grammar = json.loads((ROOT / "editors/vscode/tb.tmLanguage.json").read_bytes())
    rules = [*grammar["patterns"], *grammar["repository"]["expression"]["patterns"]]
    patterns = " ".join(rule.get("match", "") for rule in rules)
    words = set(re.findall(r"\w+", re.sub(r"\\.", " ", patterns)))
    keywords = {word for word in terminals() if word.isidentifier()}
    assert (keywords | BUILT_INS.keys()) - words == set()
