"""Plans: what a search tries next, and which candidates it drops."""
