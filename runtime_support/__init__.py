"""The support library that travels inside every generated package."""
