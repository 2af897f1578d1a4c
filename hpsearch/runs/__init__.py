"""A run: search file → split → search → refit → score → folder. And using that folder afterwards.

Import the module that you need: `predict` must not wait for what only a search uses.
"""
