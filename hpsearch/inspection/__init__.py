"""What a fitted model does with its columns: their importance, and their effects."""
