"""Notes on standard error, and the exit status of each way that a command can end."""

import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from hpsearch.api.notes import note
from hpsearch.errors import InputError, NoCandidateFitted
from hpsearch.wording import printable_lines

NO_CANDIDATE, BAD_INPUT, INTERRUPTED = 1, 2, 130


def echo(text: str) -> None:
    """Print a result."""
    click.echo(printable_lines(text))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


@contextmanager
def _escaping_output() -> Iterator[None]:
    """Redirected output may be in a code page that lacks a label's letters, as on Windows."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper):
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


class Commands(click.Group):
    """Ends every failure that a user can mend with one message, and no traceback."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows, click would take `--missing "*"` for a pattern of file names.
        return super().main(*args, **{**kwargs, "windows_expand_args": False})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _escaping_output():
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
        except BrokenPipeError:  # as after `| head`. Redirect, or the flush at exit fails too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(BAD_INPUT if _is_search(ctx) else 0)  # a search may not have finished
        except OSError as error:
            _fail(BAD_INPUT, f"Error: {_cause(error)}{_what_is_kept(ctx)}")


def _cause(error: OSError) -> str:
    if error.strerror is None:  # not the system's: a sentence, as about a lost cluster
        return f"{str(error).removesuffix('.')}."
    path = error.filename2 or error.filename  # of a move, the place that it could not reach
    remedy = "Mend that first."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = "Make room on the disk first."
    elif isinstance(error, PermissionError):
        remedy = "Close any program that has it open, and check that you may write there."
    return f"{error.strerror}{f' ({path})' if path else ''}. {remedy}"


def _what_is_kept(ctx: click.Context) -> str:
    kept = " Finished fits are kept, and the same command carries on from them."
    return kept if _is_search(ctx) else ""


def _is_search(ctx: click.Context) -> bool:
    return ctx.invoked_subcommand in ("classify", "regress")


def _fail(status: int, message: str) -> NoReturn:
    note(message)
    sys.exit(status)
