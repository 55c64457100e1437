"""What the canonical form looks like."""

from pathlib import Path

import pytest

from tbc.fmt import format_source
from tests.snapshots import assert_snapshot
from tests.syntax.trees import EVERYTHING, POLICY, ROOT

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
  name is Text length 1 ..hidden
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
    bind m = { "a" : Price ( a , b as b [ 0 ] ) , "b":1 if a  not  in b else-1}
      undo  Reverse( m )
    check (a if b else c)>sum([c.n+c.m for c in calls(Pay)])else"More than was paid."
    check (sum([c.amount for c in calls(Pay) if c.order.id == order.id]) + amount
      <= order.paid + 1) else "No."
    check sum([c.amount for c in calls(Pay) if c.order.id == order.id]) \
+ amount <= order.paid
      else "No."
    check sum([c.amount for c in calls(Pay) if c.order.id == order.id]) \
+ amount <= order.paid else "No."
    human.approve when sum([c.amount for c in calls(Pay) if c.order.id == order.id])\
 > 500
      into approval
    give some(record Address{street as "1 Quay Road",postcode as "01234",lines as []})
# The end.'''


def test_an_untidy_file():
    result = format_source("m.tb", UNTIDY)
    assert_snapshot(Path(__file__).with_name("tidied.txt"), result)


@pytest.mark.parametrize("text", [EVERYTHING, POLICY], ids=["everything", "policy"])
def test_other_ways_of_saving_give_the_same_form(text):
    saved = "\ufeff" + text.replace("\n", "  \r\n").rstrip()
    assert format_source("m.tb", saved) == text


@pytest.mark.parametrize("name", ["shop", "notes"])
def test_what_tbc_import_writes_is_formatted(name):
    text = (ROOT / f"tests/importers/{name}.tb.txt").read_text("utf-8")
    assert format_source("m.tb", text) == text
