"""One virtual environment for each peer, holding nothing else."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
PEERS = {
    "floor": "msgspec aiohttp",
    "tbc": "",
    "agno": "agno[openai]",
    "langgraph": "langchain langchain-openai langgraph-checkpoint-sqlite",
    "openai_agents": "openai-agents",
    "pydantic_ai": "pydantic-ai-slim[openai]",
    "dbos": "dbos",
}


def _run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=sys.stderr)


def prepare(venv: Path) -> None:
    """Install the peer that `venv` is named for. tbc's package is built afresh."""
    if not venv.exists():
        _run_module("uv", "venv", "-q", "-p", sys.executable, venv)
    install: list[str | Path] = ["uv", "pip", "install", "-q", "--compile-bytecode"]
    install += ["-p", venv, "-c", HERE / "requirements.txt"]
    if venv.name != "tbc":
        return _run_module(*install, *PEERS[venv.name].split())
    with TemporaryDirectory() as folder:
        output = Path(folder, "desk")
        sources = HERE / "claims.tb", HERE / "guarded.tb"
        _run_module("tbc", "build", *sources, "-o", output, "--wheel", folder)
        (wheel,) = Path(folder).glob("*.whl")
        _run_module(*install, "--reinstall-package", "desk", wheel)


def installed_megabytes(venv: Path) -> float:
    (site,) = venv.glob("lib/*/site-packages")
    files = (f for f in site.rglob("*") if f.is_file() and f.suffix != ".pyc")
    return sum(file.stat().st_size for file in files) / 1e6
