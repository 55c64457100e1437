"""What a model is offered, what it is sent, and how its replies are read."""
