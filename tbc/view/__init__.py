"""One self-contained HTML page: the authority graph, the sources, and perhaps a run.

Python works out the graph's facts and layout. The timeline is the script's own work,
since the server's console shares it.
"""

from tbc.view.page import render_page

__all__ = ["render_page"]
