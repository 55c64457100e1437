"""`python -m tbc` is the `tbc` command."""

from tbc.commands import main

if __name__ == "__main__":
    raise SystemExit(main())
