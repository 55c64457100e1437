"""From the bytes of a file to its text."""

from tbc.diagnostics import Diagnostic, Span
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax.limits import MAX_FILE_BYTES, large_file


def decode(path: str, data: bytes) -> str | Diagnostic:
    if len(data) > MAX_FILE_BYTES:
        return large_file(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode().split("\n")
        line, column = len(lines), len(lines[-1]) + 1
        return SyntaxCode.ENCODING.at(
            Span(path, line, column, line, column + 1),
            f"The file is not UTF-8: it has the byte 0x{error.object[error.start]:02X}",
            hint="Save it as UTF-8, not as UTF-16, Latin-1 or another encoding.",
        )
