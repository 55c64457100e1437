"""What the compiler tells its user: one record, rendered as text or as JSON.

problem = SyntaxCode.UNEXPECTED.at(span, "Expected a type", hint="Write `Text`.")
print(render_text([problem], {span.path: source}))
"""

from tbc.diagnostics.record import Code, Diagnostic, Edit, Remark, Severity, Span
from tbc.diagnostics.render import printable, render_json, render_text
from tbc.diagnostics.wording import closest, one_of

__all__ = [
    "Code",
    "Diagnostic",
    "Edit",
    "Remark",
    "Severity",
    "Span",
    "closest",
    "one_of",
    "printable",
    "render_json",
    "render_text",
]
