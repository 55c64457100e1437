"""`python PATH/runtime/cli COMMAND`, for a package that `python -m` would not find.

The commands that `tbc run` prints start this way: unlike setting PYTHONPATH, it is
written the same in every shell.
"""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).absolute().parent
    root = next(path for path in here.parents if not (path / "__init__.py").exists())
    sys.path[0] = str(root)
    cli = import_module(".".join(here.relative_to(root).parts))
    raise SystemExit(cli.main())
