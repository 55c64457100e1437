"""A model's part in a run: what it is offered, and the loop that checks it."""
