"""Makes a command's `Runtime` from `--app`, `--model` and `--store`."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from inspect import iscoroutine
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING, Any

from ..errors import SetupError, TbError
from ..hosting.runtime import Runtime
from ..sources import PACKAGE
from .output import prints_to_stderr, say
from .store_option import KINDS, store_at

if TYPE_CHECKING:
    from ..durable.contexts import ContextSource

DEFAULT_STORE = os.path.join(".tbc", "runs.sqlite")


def add_app_options(parser: ArgumentParser | _ArgumentGroup) -> None:
    add = parser.add_argument
    add(
        "--app",
        metavar="MODULE:NAME",
        help="a Runtime, or a function that gives one (default: `app` in [tool.tbc])",
    )
    add("--app-dir", metavar="DIR", help="where MODULE is, if not in this folder")


def add_context_option(parser: ArgumentParser) -> None:
    about = "a function from a run to its context"
    parser.add_argument("--context", metavar="MODULE:NAME", help=about)


def add_runtime_options(parser: ArgumentParser, *, model: bool = True) -> None:
    add = (group := parser.add_argument_group("set-up")).add_argument
    add_app_options(group)
    add(
        "--store",
        metavar="FILE|URL",
        help=f"where runs are kept: {KINDS} "
        f"(default: the app's store, or {DEFAULT_STORE})",
    )
    # `tbc run` keeps every run in its project, unless the app has a store of its own.
    add("--default-store", help=SUPPRESS)
    parser.set_defaults(model=None, base_url=None, drives=model)
    if model:
        add("--model", metavar="VENDOR:NAME", help="openai:NAME or anthropic:NAME")
        add("--base-url", metavar="URL", help="a server that speaks VENDOR's protocol")


def load_runtime(options: Namespace, *, need_store: bool = False) -> Runtime:
    """The app's runtime, or an empty one, with the model and the store of the options.

    With `need_store` it has the default store if no other. Afterwards `options.store`
    is the store in use, or None if there is none or it is the app's.
    """
    return with_store(load_app(options), options, needed=need_store)


def load_app(options: Namespace) -> Runtime:
    if options.app:
        rt = _app(options.app, options.app_dir)
    elif options.drives or options.store is None:
        rt = _configured_app(options)
    else:
        rt = Runtime()
    if options.model:
        from ..providers import named

        return rt.changed(provider=named(options.model, base_url=options.base_url))
    if options.base_url:
        raise SetupError("--base-url goes with --model")
    return rt


def _configured_app(options: Namespace) -> Runtime:
    from .project import configured_app

    if (found := configured_app()) is None:
        return Runtime()
    app, folder = found
    where = options.app_dir or (None if folder == Path.cwd() else str(folder))
    try:
        rt = _app(app, where)
    except SetupError as error:
        # Say, for want of a model's key, which nobody needs to list or decide runs.
        if options.drives or not os.path.exists(DEFAULT_STORE):
            raise
        say(f"warning: using {DEFAULT_STORE}, since this failed: {error.message}")
        return Runtime()
    options.app, options.app_dir = app, where
    return rt


def with_store(
    rt: Runtime, options: Namespace, *, needed: bool, create: bool = True
) -> Runtime:
    if options.store is None and rt.store is None:
        options.store = options.default_store or (DEFAULT_STORE if needed else None)
    if options.store is None:
        return rt
    return rt.changed(store=store_at(options.store, create))


def context_source(options: Namespace) -> "ContextSource | None":
    given = options.context
    return imported("--context", given, options.app_dir) if given else None


def imported(
    option: str,
    reference: str,
    folder: str | None,
    then: Callable[[object], object] = lambda found: found,
) -> Any:
    """What `MODULE:NAME` names in the host's code, where any failure is explained."""
    module, _, name = reference.rpartition(":")
    if not all(part.isidentifier() for part in f"{module}.{name}".split(".")):
        raise SetupError(f"{option} takes MODULE:NAME, not {reference!r}")
    if module.endswith(".py"):
        raise SetupError(f"{option} takes a module, not a file: {module[:-3]}:{name}")
    if not os.path.isdir(root := os.path.abspath(folder or ".")):
        raise SetupError(f"--app-dir {folder}: there is no such folder")
    if root not in sys.path:
        sys.path.insert(0, root)
    try:
        with prints_to_stderr():
            return then(reduce(getattr, name.split("."), import_module(module)))
    except TbError:
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(f"{option} {reference}: {_explained(error)}") from None


def _app(reference: str, folder: str | None) -> Runtime:
    found = imported("--app", reference, folder, _made)
    if not isinstance(found, Runtime):
        kind = f"{type(found).__module__}.{type(found).__qualname__}"
        raise SetupError(
            f"--app {reference} gives a {kind.removeprefix('builtins.')}, and must "
            f"give a Runtime from {PACKAGE}.runtime"
        )
    return found


def _made(found: object) -> object:
    made = found() if callable(found) else found
    if iscoroutine(made):
        made.close()
        raise TypeError("the function must be a plain `def`, not `async def`")
    return made


def _explained(error: BaseException) -> str:
    """The exception, and the innermost line of the app's own code that it passed."""
    library = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
    own = [
        f"{frame.filename}:{frame.lineno}: "
        for frame in extract_tb(error.__traceback__)
        if not frame.filename.startswith(library)
    ]
    return f"{own[-1] if own else ''}{type(error).__name__}: {error}"
