"""What the canonical form looks like."""

from pathlib import Path

import pytest

from tbc.fmt import format_source
from tests.snapshots import assert_snapshot
from tests.syntax.trees import EVERYTHING, ROOT

UNTIDY = '''

# About this module.
module  shop . orders   # beside
import type A from a
import type B from b
define Low as Int=- 1
define High as Int=9


define Other as Text="x"
type T

  code is Text length 0 .. 5   default"a"
       # ends the type
# opens the function
function F
  takes a as Int ,b as List  of Int
  description """First.
         Second.
           Third."""
  do
# at the margin
    bind c as T=record T{code as"a" ,}
    bind d as List of Int = [
      1,
      2
    ]


    bind e as Int = sum([line.price*line.units for line in lines if line.units>2 or a])
    bind g as Text = ("a long text that fills much of a row " ++ text (a) ++ " or more")
    bind h as List of Int = [ # first
      1 # one
      , -2,
      # last
    ]
    give some(record Address{street as "1 Quay Road",postcode as "01234",lines as []})
# The end.'''


def test_an_untidy_file():
    result = format_source("m.tb", UNTIDY)
    assert_snapshot(Path(__file__).with_name("tidied.txt"), result)


def test_other_ways_of_saving_give_the_same_form():
    saved = "\ufeff" + EVERYTHING.replace("\n", "  \r\n").rstrip()
    assert format_source("m.tb", saved) == EVERYTHING


@pytest.mark.parametrize("name", ["shop", "notes"])
def test_what_tbc_import_writes_is_formatted(name):
    text = (ROOT / f"tests/importers/{name}.tb.txt").read_text("utf-8")
    assert format_source("m.tb", text) == text
