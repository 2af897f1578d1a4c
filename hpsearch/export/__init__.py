"""Writing a fitted model as a file that works without hpsearch."""
