"""Durable runs: what is stored of a run, and how it is continued or replayed.

`pins`, `records` and `playback` suit any back end. The rest is SQLite's, and
`runtime.sqlite` is its front.
"""
