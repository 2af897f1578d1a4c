"""Notes on standard error, and the exit status of each way that a command can end."""

import errno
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
            _fail(INTERRUPTED, f"Interrupted.{_what_is_kept(ctx)}")
        except MemoryError:
            remedy = "Close other programs, or use fewer rows, columns or workers."
            _fail(BAD_INPUT, f"Error: Out of memory. {remedy}{_what_is_kept(ctx)}")
        except BrokenPipeError:  # as after `| head`; Python would complain again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(BAD_INPUT if _is_search(ctx) else 0)  # a search may not have finished
        except OSError as error:
            _fail(BAD_INPUT, f"Error: {_cause(error)}{_what_is_kept(ctx)}")


def _cause(error: OSError) -> str:
    if error.strerror is None:  # not the system's: a sentence, as about a lost cluster
        return f"{str(error).removesuffix('.')}."
    where = f" ({error.filename})" if error.filename else ""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"{error.strerror}{where}. {'Make room on the disk' if is_full else 'Mend that'} first."


def _what_is_kept(ctx: click.Context) -> str:
    return " Finished fits are kept, and the same command carries on from them." * _is_search(ctx)


def _is_search(ctx: click.Context) -> bool:
    return ctx.invoked_subcommand in ("classify", "regress")


def _fail(status: int, message: str) -> NoReturn:
    note(message)
    sys.exit(status)
