"""Durable runs: what is stored of a run, and how it is continued or replayed.

`store` is the contract for hosts and operators, and `records` the format. `driver/`
fulfils the contract for any back end that implements `driver.storage.Storage`.
"""
