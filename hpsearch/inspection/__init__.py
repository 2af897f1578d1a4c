"""What a fitted model does with its columns: their importance, effects and contributions."""
