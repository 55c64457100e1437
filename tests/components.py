"""Real components that some tests need, and what happens on a machine without them."""

import os
import shutil
import socket
from pathlib import Path

import pytest

# Where `.ci/run` installs them.
FOLDER = Path(
    os.environ.get("TBC_COMPONENTS", Path(__file__).parents[1] / ".components")
)


def need(found, install):
    """Return `found`; without it skip the test, or fail it where no skip is allowed."""
    if found:
        return found
    required = os.environ.get("TBC_REQUIRE_COMPONENTS") == "1"
    (pytest.fail if required else pytest.skip)(f"install it with: {install}")


def program(name, install):
    """The path of a program in the components folder or on PATH."""
    folders = [*map(str, FOLDER.glob("*/bin")), os.environ.get("PATH", "")]
    return need(shutil.which(name, path=os.pathsep.join(folders)), install)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
