"""The support library, as it is copied into a package."""

from collections.abc import Collection
from pathlib import Path

from tbc.build.features import FEATURES
from tbc.resources import RUNTIME_SUPPORT

# Python's own error would not say what to do.
_LEFT_OUT = '''\
"""In place of a feature that this package was built without."""

raise ModuleNotFoundError(
    f"{{__name__}} needs a package built with --feature {0}", name=__name__
)
'''


def library_paths(features: Collection[str]) -> dict[str, Path]:
    """Where each file comes from, by its path in the package."""
    left_out = FEATURES.keys() - features
    return {
        f"runtime/{name}": file
        for name, file in files_under(RUNTIME_SUPPORT).items()
        if name.partition("/")[0] not in left_out
    }


def library_files(features: Collection[str]) -> dict[str, bytes]:
    """What a package holds besides generated code, by path."""
    copied = {name: read_lf(file) for name, file in library_paths(features).items()}
    stand_ins = {
        f"runtime/{name}.py": _LEFT_OUT.format(name).encode()
        for name in FEATURES
        if name not in features
    }
    return {"py.typed": b"", **copied, **stand_ins}


def files_under(folder: Path) -> dict[str, Path]:
    """Part of tbc's own installation, by POSIX path, without bytecode or backups."""
    files: dict[str, Path] = {}
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        name = entry.name
        if name == "__pycache__" or name.startswith(".") or name.endswith("~"):
            continue
        if entry.is_dir():
            files |= {f"{name}/{rest}": f for rest, f in files_under(entry).items()}
        else:
            files[name] = entry
    return files


def read_lf(file: Path) -> bytes:
    """A file's bytes as they were before any Git checkout turned LF into CRLF."""
    return file.read_bytes().replace(b"\r\n", b"\n")
