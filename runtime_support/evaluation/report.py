"""`Report`: an evaluation's findings, to print, save, load and assert on."""

import os
from pathlib import Path
from typing import Self

from ..durable.encoding import decode, encode
from ..durable.records import open_private
from ..errors import SetupError
from ..running.terminal import plain
from .findings import FORMAT, Findings
from .journal import writing
from .page import page_of
from .summary import percent, summary_of

JSON_FILE, HTML_FILE = "report.json", "report.html"


class Report(Findings, kw_only=True):
    def __str__(self) -> str:
        return plain(summary_of(self))

    def __repr__(self) -> str:
        return f"<report on {self.entry}: {percent(self.pass_rate)} pass>"

    def objections(self, min_pass_rate: float = 0.0) -> list[str]:
        found = ["it got worse"] if self.worse else []
        if self.pass_rate is not None and self.pass_rate < min_pass_rate:
            rate, least = percent(self.pass_rate), percent(min_pass_rate)
            found.append(f"the pass rate is {rate}, and must be at least {least}")
        return found

    def check(self, *, min_pass_rate: float | None = None) -> None:
        """Raise `AssertionError` if it got worse, passes too few or is not complete.

        With no earlier report and no `min_pass_rate`, every trial must pass.
        """
        __tracebackhide__ = True  # for pytest
        if min_pass_rate is None:
            min_pass_rate = 0.0 if self.models[0].against else 1.0
        found = self.objections(min_pass_rate)
        found += [] if self.complete else ["some trials have no score"]
        if found:
            raise AssertionError(f"{'; '.join(found)}\n\n{self}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, for a later `against`."""
        _write(path, encode(self) + "\n")

    def save_html(self, path: str | os.PathLike[str]) -> None:
        _write(path, page_of(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a saved report, or an evaluation's folder."""
        file = Path(path, JSON_FILE) if os.path.isdir(path) else Path(path)
        try:
            report = decode(file.read_bytes(), cls)
        except OSError as error:
            raise SetupError(f"cannot read {file}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{file} is not a report in JSON: {error}") from None
        if report.format > FORMAT:
            raise SetupError(f"{file} is in a newer format: build with a newer tbc")
        return report


def _write(path: str | os.PathLike[str], text: str) -> None:
    with writing(path), open(path, "wb", opener=open_private) as file:
        file.write(text.encode(errors="backslashreplace"))
