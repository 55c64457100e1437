"""From sources that have changed to generated code that mypy has passed."""

import json
from collections.abc import Mapping
from contextlib import nullcontext

from tbc.build.cache import Cache
from tbc.build.memory import rarely_collecting
from tbc.build.outcome import Compiled, Progress
from tbc.build.sources import short_names
from tbc.build.typecheck import Complaint, TypeChecker
from tbc.diagnostics import Diagnostic, Span
from tbc.diagnostics.build_codes import BuildCode

_SOURCE_TABLE = "runtime/_sources.py"


@rarely_collecting()
def compile_sources(
    sources: Mapping[str, bytes],
    cache: Cache,
    key: bytes | None,
    progress: Progress,
) -> Compiled:
    """Saves the result under `key`; without one it saves nothing and skips mypy."""
    with TypeChecker() if key else nullcontext() as checker:
        # Imported only now, so that mypy loads meanwhile.
        from tbc.build.analysis import analyse
        from tbc.build.emission import emit_each, module_keys
        from tbc.build.trees import Trees
        from tbc.emit import EmittedModule, emit_package

        progress("Checking")
        trees = Trees(cache)
        analysis = analyse(sources, trees.parse)
        if analysis.failed:
            return Compiled({}, analysis.diagnostics)
        if checker:
            checker.prepare(cache.create())

        program, short = analysis.program, short_names(sources)
        paths = {name: module.span.path for name, module in program.modules.items()}
        files = {name: short[path] for name, path in paths.items()}
        keys = module_keys(program, analysis.texts, files)
        known = {name: cache.get(keys[name], EmittedModule) for name in paths}
        modules = {name: module for name, module in known.items() if module}
        missing = [name for name in paths if name not in modules]
        emitted = zip(emit_each(program, files, missing), missing, strict=True)
        for done, (module, name) in enumerate(emitted, 1):
            modules[name] = module
            progress(f"Generating {done}/{len(missing)}")
        package = emit_package(modules[name] for name in paths)
        generated = {path: text.encode() for path, text in package.items()}
        compiled = Compiled(generated, analysis.diagnostics)
        if not (checker and key):
            return compiled

        progress("Running mypy")
        # The table is one string. Were mypy to see it change, it would start afresh.
        code = {path: data for path, data in generated.items() if path != _SOURCE_TABLE}
        # A cached module has passed before, with the same imports.
        passed = {path for module in known.values() if module for path in module.files}
        if complaints := checker.check(code, passed):
            origins = {m.path: (paths[name], m.entry) for name, m in modules.items()}
            bugs = [_as_bug(each, origins, analysis.texts) for each in complaints]
            return Compiled({}, analysis.diagnostics + bugs)
        fresh = {keys[name]: modules[name] for name in missing}
        cache.save({key: compiled, **fresh, **trees.fresh})
        return compiled


def _as_bug(
    complaint: Complaint,
    origins: Mapping[str, tuple[str, str]],
    texts: Mapping[str, str],
) -> Diagnostic:
    """`origins` maps a Python file to its source and its entry in the source table."""
    span = Span(complaint.path, complaint.line, 1, complaint.line, 1)
    if complaint.path in origins:
        path, entry = origins[complaint.path]
        lines = json.loads(entry)["lines"]
        number = [1, *(tb for python, tb in lines if python <= complaint.line)][-1]
        text = texts[path].split("\n")[number - 1].rstrip()
        indent = len(text) - len(text.lstrip())
        span = Span(path, number, indent + 1, number, len(text) + 1)
    return BuildCode.COMPILER_BUG.at(
        span,
        f"Compiler bug: mypy refuses the code generated here: {complaint.message}",
        hint="This is a fault in tbc and not in your program. Please report it, with"
        f" this source.\nThe generated line is {complaint.path}:{complaint.line}.",
    )
