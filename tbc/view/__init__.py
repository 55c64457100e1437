"""One self-contained HTML page: the authority graph, the sources, and perhaps a run.

Python works out the facts and the layout. The page's script only draws them.
"""

from tbc.view.page import render_page

__all__ = ["render_page"]
