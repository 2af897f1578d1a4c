"""The rows of a run: their roles, their targets, and how they are split."""
