"""A run under way: its call tree, guards, budgets, branches and handlers."""
