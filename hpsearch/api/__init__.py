"""A whole run from Python. The command line calls the same code.

Import the module that you need: the clock of `--time` starts before the heavy imports.
"""
