"""The host's way in: `Runtime`, and the checks of what it is given."""
