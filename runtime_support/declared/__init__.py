"""What generated modules declare, and all that each declaration can reach."""
