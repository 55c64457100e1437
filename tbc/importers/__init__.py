"""Descriptions of other systems' tools -> a `.tb` module and its Python handlers.

    openapi ─┐                        ┌─ source     the `.tb` module
             ├─ mapping ─> `Api` ─────┤
    mcp ─────┘  (JSON Schema)         └─ handlers   the Python package

Nothing here touches the disk; `tbc.commands.import_` does.
"""
