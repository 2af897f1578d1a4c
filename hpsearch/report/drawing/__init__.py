"""The two ways to draw a `Chart`."""
