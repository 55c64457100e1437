"""Compare text with a stored copy. `TBC_UPDATE_SNAPSHOTS=1 pytest` rewrites them."""

import os

from tbc.diagnostics import render_text


def assert_snapshot(path, text):
    if os.environ.get("TBC_UPDATE_SNAPSHOTS") == "1":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    assert path.exists(), f"No snapshot {path}: run with TBC_UPDATE_SNAPSHOTS=1"
    assert text == path.read_text(encoding="utf-8")


def diagnostics_report(sources, diagnostics):
    """Each file of `sources` (path to text), above the errors as a user sees them."""
    files = "".join(f"----- {path}\n{text}\n" for path, text in sources.items())
    return f"{files}----- diagnostics\n{render_text(diagnostics, sources)}"
