"""The language's values: their types, checks, JSON form and operators."""
