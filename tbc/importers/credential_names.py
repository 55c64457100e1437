"""The names that credentials go by. An import's handlers get a copy of this."""

import re

_CREDENTIAL_NAME = re.compile(
    r"(.*_)?(api_?key|(access|auth|api|bearer|id|private|refresh|session)_token"
    r"|secret(_key)?|(private|signing|subscription)_key|password|authorization)"
)
# A JSON object's key and its text, whose end may have been cut off.
_ENTRY = re.compile(r'("([\w -]{1,100})"\s*+:\s*+)"(?:[^"\\]|\\.)*+"?')
HIDDEN = "<hidden>"


def is_credential_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[ -]", "_", name)
    return bool(_CREDENTIAL_NAME.fullmatch(words.lower()))


def without_credentials(text: str) -> str:
    """A server's text, which may be JSON, for a model to read."""
    return _ENTRY.sub(
        lambda entry: (
            f'{entry[1]}"{HIDDEN}"' if is_credential_name(entry[2]) else entry[0]
        ),
        text,
    )
