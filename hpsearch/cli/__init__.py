"""The command line. Each command imports its own work, so that `--help` answers at once."""

from hpsearch.cli.commands import main

__all__ = ["main"]
