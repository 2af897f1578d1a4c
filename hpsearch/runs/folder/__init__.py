"""A run's folder: reading it, and replacing it safely."""
