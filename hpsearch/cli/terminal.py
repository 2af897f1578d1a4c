"""Notes on standard error, and the exit status of each way that a command can end."""

import logging
import os
import re
import sys
from typing import Any, NoReturn

import click

from hpsearch.errors import InputError, NoCandidateFitted

NO_CANDIDATE, BAD_INPUT, INTERRUPTED = 1, 2, 130

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """A label or a column's name must not be able to steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], str(text))


def note(text: object) -> None:
    click.echo(printable(text), err=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Not click's stream: while the progress bar shows, this one prints above it.
        print(printable(record.getMessage()), file=sys.stderr)


def show_notes(quiet: bool = False) -> None:
    logger = logging.getLogger("hpsearch")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)


class Commands(click.Group):
    """Ends every failure that a user can mend with one message, and no traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _fail(BAD_INPUT, f"Error: {error}")
        except NoCandidateFitted as error:
            _fail(NO_CANDIDATE, f"Error: {error}")
        except KeyboardInterrupt:
            _fail(INTERRUPTED, "Interrupted. The same command carries on from here.")
        except BrokenPipeError:  # as after `| head`; Python would complain again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            _fail(
                BAD_INPUT, f"Error: {error.strerror or error}{where}. Mend that, and run it again."
            )


def _fail(status: int, message: str) -> NoReturn:
    note(message)
    sys.exit(status)
