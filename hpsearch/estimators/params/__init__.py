"""A wrapper's parameters: their declarations, their checks, and what they describe."""
