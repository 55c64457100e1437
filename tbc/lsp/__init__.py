"""The language server. Only `server` and `protocol` know of LSP or import pygls."""
