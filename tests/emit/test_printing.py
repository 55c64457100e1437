"""Long lines come out as black would break them in the whole file."""

import random
import re
from pathlib import Path

import black
import pytest

from tbc.build.analysis import analyse
from tbc.emit import emit

HERE = Path(__file__).parent
SOURCES = [*sorted((HERE / "golden" / "source").glob("*.tb")), HERE / "pinned.tb"]
STRETCHED = re.compile(
    r"\b(?:Order|Receipt|Tier|Line|Clerk|Pay|Refund|Summary|Refundable|Limit|Ledger"
    r"|shop|order|orders|cents|line|lines|sku|note|gold|count|amount|finance|Settle)\b"
)


def stretched(seed):
    """The same program with longer names, so that every line breaks somewhere."""
    rng, longer = random.Random(seed), {}
    most = rng.choice([10, 30, 90])

    def stretch(match):
        return longer.setdefault(match[0], match[0] + "x" * rng.randrange(most))

    return {
        p.name: STRETCHED.sub(stretch, p.read_text("utf-8")).encode() for p in SOURCES
    }


@pytest.mark.parametrize("seed", range(10))
def test_black_would_change_nothing(seed):
    analysis = analyse(stretched(seed))
    assert not analysis.failed
    names = {name: "a.tb" for name in analysis.program.modules}
    for text in emit(analysis.program, names).values():
        assert text == black.format_str(text, mode=black.Mode())
