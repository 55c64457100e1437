"""One build, from a project's sources to its package and wheel.

outcome = build(load_project(), Path("desk"))
"""

from pathlib import Path

from msgspec.structs import replace

from tbc.build import output
from tbc.build.cache import Cache, compiler_digest, digest
from tbc.build.library import library_files
from tbc.build.naming import package_name
from tbc.build.outcome import Compiled, Outcome, Progress
from tbc.build.project import Project
from tbc.build.sources import as_text, discover, read, short_names


def build(
    project: Project,
    folder: Path,
    *,
    wheels: Path | None = None,
    dry_run: bool = False,
    progress: Progress = lambda stage: None,
) -> Outcome:
    """Write the package to `folder`, and its wheel into `wheels`, or write nothing."""
    name = package_name(folder, top_level=wheels is not None)
    if wheels:
        from tbc.build.wheel import make_wheel, wheel_stem

        stem = wheel_stem(name, project.version)
    found = read(discover(project.sources))
    sources = {as_text(path): content for path, content in found.items()}

    with Cache(project, lambda: progress("Waiting for another build")) as cache:
        # Warnings name files as the user did; generated code uses the short names.
        key = digest(compiler_digest(), sources, short_names(sources))
        compiled = cache.get(key, Compiled)
        if compiled is None:
            from tbc.build.compiling import compile_sources

            save_as = None if dry_run else key
            compiled = compile_sources(sources, cache, save_as, progress)
        outcome = Outcome(sources=sources, diagnostics=compiled.diagnostics)
        if not compiled.files:
            return replace(outcome, failed=True)

        files = library_files(project.features) | compiled.files
        changes = output.plan(folder, files)
        wheel = wheels and make_wheel(wheels, stem, name, files, project.features)
        new_wheel = wheel if wheel and not wheel.is_current() else None
        if not dry_run:
            in_the_way = new_wheel.obstacles() if new_wheel else []
            output.require_no_obstacle(changes.obstacles + in_the_way)
            output.apply(changes)
            if new_wheel:
                new_wheel.write()

    written = [folder / path for path in changes.write]
    return replace(
        outcome,
        written=(*written, new_wheel.path) if new_wheel else tuple(written),
        removed=tuple(folder / path for path in changes.remove),
        wheel=wheel.path if wheel else None,
    )
