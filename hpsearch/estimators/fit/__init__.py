"""One fit, from the user's arrays to a fitted network."""
