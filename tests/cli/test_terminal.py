"""What a command says when the machine, and not the input, lets it down."""

import errno
import os
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from hpsearch.cli.terminal import Commands
from hpsearch.wording import quoted


@pytest.mark.parametrize(
    ("error", "status", "start"),
    [
        (ConnectionError("The scheduler went away."), 2, "Error: The scheduler went away."),
        (OSError(errno.ENOSPC, "No space left", "a.csv"), 2, "Error: No space left (a.csv). Make"),
        (MemoryError(), 2, "Error: Out of memory."),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
@pytest.mark.parametrize("name", ["regress", "predict"])
def test_one_message_and_only_a_search_carries_on(name, error, status, start):
    commands = Commands()

    @commands.command(name)
    def fail():
        raise error

    result = CliRunner().invoke(commands, [name], catch_exceptions=False)
    assert result.exit_code == status
    assert result.stderr.startswith(start) and ".." not in result.stderr
    assert ("carries on" in result.stderr) == (name == "regress")


def test_windows_gets_its_own_quotes_and_no_star_is_expanded(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").touch()
    commands, given = Commands(), []
    commands.command("read")(click.option("--missing")(lambda missing: given.append(missing)))
    with monkeypatch.context() as windows:
        windows.setattr("sys.platform", "win32")
        assert [quoted("my runs & more"), quoted(r"results\run")] == [
            '"my runs & more"',
            r"results\run",
        ]
        windows.setattr("sys.argv", ["hpsearch", "read", "--missing", "*"])
        windows.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        commands.main(prog_name="hpsearch", standalone_mode=False)
    assert given == ["*"]
