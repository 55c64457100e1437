"""The codes of faults in a file's text and shape: E001 to E099."""

from tbc.diagnostics.record import Code


class SyntaxCode(Code):
    ENCODING = "E001", "The file is not UTF-8 text."
    LIMIT = "E002", "The file is past a limit on size or nesting."
    CHARACTER = "E003", "A character cannot stand outside text and comments."
    INDENTATION = "E004", "A line's indentation does not fit the lines around it."
    UNCLOSED_TEXT = "E005", "Text has no closing quote."
    ESCAPE = "E006", "Text holds an escape that JSON does not have."
    HOLE = "E007", 'A brace in `f"…"` text does not make a hole.'
    NUMBER = "E008", "A number is not written as digits with an optional fraction."
    BRACKET = "E009", "A bracket has no partner."
    UNEXPECTED = "E010", "The grammar expects something else here."
    NAME_CASE = "E011", "A name starts with a letter of the wrong case."
    MODULE_LINE = "E012", "The file does not open with its one `module` line."
    ORDER = "E013", "An import or `limits run` is out of place."
