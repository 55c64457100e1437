"""Small pieces of `.tb` text, from which the audit's tests put programs together."""

import textwrap

from tbc.audit import Sources
from tbc.build.analysis import analyse
from tbc.diagnostics import render_text


def checked(*texts):
    analysis = analyse({f"m{n}.tb": text.encode() for n, text in enumerate(texts)})
    assert not analysis.failed, render_text(analysis.diagnostics, analysis.texts)
    return Sources(analysis.program, analysis.texts)


def block(head, *lines):
    return f"{head}\n{textwrap.indent(chr(10).join(lines), '    ')}"


def approve(*clauses, into="ok", kind="approve"):
    return block(f"human.{kind}", 'with context as "c"', f"into {into}", *clauses)


def role(name):
    return f'with role as "{name}"'


def routine(head, uses, *body, clauses=()):
    listed = [f"uses {name}" for name in uses.split()]
    return block(head, *listed, *clauses, block("do", *body))


def module(*declarations, name="m"):
    return "\n\n".join([f"module {name}", *declarations]) + "\n"
