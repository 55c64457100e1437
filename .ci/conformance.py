"""Build every accepted conformance case: python .ci/conformance.py CASES_FOLDER

Each package must import without a warning, and pass `mypy --strict`, `black --check`
and `ruff check --select E9,F` with no line suppressed.
"""

import argparse
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests import scratch
from tests.emit.tools import complaints, module_names
from tests.packages import compile_tb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder that holds accept/")
    cases = sorted(parser.parse_args().cases.glob("accept/*"))
    if not cases:
        parser.error("that folder has no cases under accept/")

    scratch.begin()
    warnings.simplefilter("error")
    built = {}
    for case in cases:
        sources = {
            file.relative_to(case).as_posix(): file.read_text("utf-8")
            for file in sorted(case.rglob("*.tb"))
        }
        try:
            package = compile_tb(sources)
            for name in module_names(package):
                package.module(name)
        except Exception as error:
            print(f"{case.name}: {type(error).__name__}: {error}")
        else:
            built[case.name] = package

    found = complaints(list(built.values())) if built else ""
    for name, package in built.items():
        found = found.replace(f"{package.name}/", f"{name}/")
    print(f"{found}{len(built)} of {len(cases)} cases build and import")
    print("mypy, ruff or black complained" if found else "mypy, ruff and black agree")
    return int(bool(found) or len(built) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
