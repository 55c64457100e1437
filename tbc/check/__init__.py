"""Names, types, flow and authority: parsed modules to a resolved program."""
