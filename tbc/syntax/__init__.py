"""The first phase: from the text of a file to its syntax tree."""
