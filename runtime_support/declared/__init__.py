"""What generated modules declare, as frozen data, and all that each can reach."""
