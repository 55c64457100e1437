"""tbc compiles `.tb` modules to a typed Python package.

The pipeline runs one way: `syntax`, `check`, `emit`, `build`. See ARCHITECTURE.md.
"""

__version__ = "0.1.0"
