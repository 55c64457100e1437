"""The one driver of stored runs, above the `Storage` seam.

A call comes in at `store`. `runner` claims and loads the run, `preparing` gets it
ready, and `attempts` executes it with a `journal` as its effects, which writes through
`commits`. A `worker` does the same by `advancing` each run that is due.
"""
