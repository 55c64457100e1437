"""Descriptions of other systems' tools -> a `.tb` module and its Python handlers.

    openapi ─┐                                   ┌─ source     the `.tb` module
             ├─ fields, mapping ─> settling ─────┼─ handlers   the Python package
    mcp ─────┘  (JSON Schema)      (an `Api`)    └─ wire       its table of shapes

Nothing here touches the disk; `tbc.commands.import_` does.
"""
