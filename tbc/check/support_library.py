"""The support library's own modules, where the compiler must agree with a run.

Loading it is slow beside a check, so it waits until something asks.
"""

import sys
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Final

from tbc.resources import RUNTIME_SUPPORT

# The library has no one import name: a wheel and a checkout keep it differently.
_NAME: Final = "_tbc_runtime_support"


def support_module(name: str) -> ModuleType:
    return import_module(f"{_package().__name__}.{name}")


@cache
def _package() -> ModuleType:
    spec = spec_from_file_location(_NAME, RUNTIME_SUPPORT / "__init__.py")
    assert spec and spec.loader
    sys.modules[_NAME] = package = module_from_spec(spec)
    spec.loader.exec_module(package)
    return package
