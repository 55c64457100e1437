"""The one driver of stored runs, above the `Storage` seam.

A call comes in at `store`. `runner` claims and loads the run, and `attempt` executes
it with a `journal` as its effects, which writes through `commits`.
"""
