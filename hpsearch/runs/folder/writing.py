"""Taking a folder for a run, and replacing what it holds without ever losing a finished run.

Only files that hpsearch wrote are removed. A folder is hpsearch's if its run.json is.
"""

import filecmp
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from hpsearch.errors import InputError
from hpsearch.files import check_replaceable, is_draft
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.schemas import RunRecord

log = logging.getLogger("hpsearch")

LOCK = ".lock"
PENDING = ".hpsearch-pending"  # a run that will replace another, until it is finished
NEW = ".hpsearch-new"  # results, until all are on disk
PREVIOUS = ".hpsearch-previous"  # copies of the files being replaced, until all have been

_STORED = re.compile(r"[0-9a-f]{32}(-\d+\.fit|\.models)")


@dataclass(frozen=True)
class Claim:
    """One command's right to write to a folder."""

    folder: RunFolder
    workplace: RunFolder  # the folder itself, unless another run is in it
    record: RunRecord

    @property
    def store(self) -> Path:
        return self.workplace / files.STORE

    @property
    def interrupted_results(self) -> Path:
        """Where the table of an unfinished search goes, so as not to mix with another's files."""
        is_taken = self.workplace != self.folder or (self.folder / files.SUMMARY).exists()
        return self.folder / (files.INTERRUPTED_RESULTS if is_taken else files.CV_RESULTS)

    def mark_fitted_nothing(self) -> None:
        """Let the next command have the folder, whatever its settings."""
        if not (self.workplace / files.SUMMARY).exists():
            self.workplace.write(self.record.model_copy(update={"fitted_nothing": True}))

    @contextmanager
    def publishing(self) -> Iterator[RunFolder]:
        """A folder to write results to. They replace the earlier ones together, or not at all."""
        new = RunFolder(self.folder / NEW)
        new.path.mkdir(exist_ok=True)
        try:
            new.write(self.record)
            yield new
            _replace_files(self.folder, new)
        except Exception as error:
            if not isinstance(error, OSError):  # which may have left a model incomplete
                _rescue_models(self.folder, new)
            raise
        finally:
            shutil.rmtree(new.path, ignore_errors=True)
        if self.workplace != self.folder:
            _clear_store(self.folder)
            (self.folder / files.STORE).mkdir(exist_ok=True)
            for path in _stored(self.workplace):
                path.replace(self.folder / files.STORE / path.name)
            shutil.rmtree(self.workplace.path, ignore_errors=True)


def check_folder(folder: RunFolder, *inputs: str | None) -> None:
    """Refuse a folder in which a run would replace one of its inputs, or a file of the user's."""
    if folder.path.exists() and not folder.path.is_dir():
        raise InputError(f"{folder.path} is a file. Give --out a folder.")
    written = {(folder / name).resolve() for name in files.ALL}
    for given in filter(None, inputs):
        if Path(given).expanduser().resolve() in written:
            raise InputError(f"The run would replace {given}. Give another --out.")
    if _record_in(folder) is None:
        taken = [name for name in (*files.ALL, files.STORE) if (folder / name).exists()]
        if (folder / LOCK).is_file() and (folder / LOCK).stat().st_size:  # our lock file is empty
            taken.append(LOCK)
        if taken:
            raise InputError(
                f"{folder.path} holds {', '.join(taken)}, which is not a run's, or whose "
                f"{files.RUN} is damaged. Even --overwrite leaves that alone. Move it, or give "
                "another --out."
            )


@contextmanager
def claim(folder: RunFolder, record: RunRecord, overwrite: bool) -> Iterator[Claim]:
    """Take a checked folder for this run alone. `record.identity` tells it from other runs."""
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another hpsearch command is writing {folder.path}. Wait, or give another --out."
        ) from None
    with lock:
        _recover(folder)
        workplace = folder
        if (changed := _differences(folder, record)) and _holds_work(folder):
            if not overwrite:
                raise InputError(
                    f"{folder.path} holds another run (it differs in: {', '.join(changed)}). Give "
                    "another --out, or add --overwrite to replace it."
                )
            workplace = RunFolder(folder / PENDING)
            workplace.path.mkdir(exist_ok=True)
        if _differences(workplace, record):
            _clear_store(workplace)
        if not (workplace / files.SUMMARY).exists():
            workplace.write(record)
        yield Claim(folder, workplace, record)


def check_output(out: Path, *inputs: Path, overwrite: bool = False) -> None:
    """Refuse to replace a file of the user's. Even `overwrite` does not allow one of `inputs`, a
    file of their run, or a table that the run read."""
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        return
    needed = list(inputs)
    for path in {out.parent, *(each if each.is_dir() else each.parent for each in inputs)}:
        if record := _record_in(RunFolder(path)):
            needed += [path / name for name in files.ALL]
            sources = (record.settings.get(key) for key in ("data", "test"))
            needed += [Path(source) for source in sources if isinstance(source, str)]
    if any(path.is_file() and out.samefile(path) for path in needed):
        raise InputError(f"--out would replace {out}, which is still needed. Give another name.")
    check_replaceable(out, overwrite)


def _record_in(folder: RunFolder) -> RunRecord | None:
    try:
        return folder.read_record()
    except InputError as error:
        if error.__cause__ is None:  # a later hpsearch's run, which must not be replaced
            raise
        return None


def _differences(folder: RunFolder, record: RunRecord) -> list[str]:
    if (found := _record_in(folder)) is None:
        return []
    theirs, ours = found.identity, record.as_dict()["identity"]
    return sorted(key for key in theirs | ours if theirs.get(key) != ours.get(key))


def _holds_work(folder: RunFolder) -> bool:
    if any((folder / name).exists() for name in files.FOR_USERS):
        return True
    return bool(_stored(folder)) and not folder.read_record().fitted_nothing


def _stored(folder: RunFolder) -> list[Path]:
    return [path for path in (folder / files.STORE).glob("*") if _STORED.fullmatch(path.name)]


def _clear_store(folder: RunFolder) -> None:
    for path in _stored(folder):
        path.unlink()


def _replace_files(folder: RunFolder, new: RunFolder) -> None:
    """The summary goes first and comes back last, so a folder that has one is a matching set."""
    previous = RunFolder(folder / PREVIOUS)
    previous.path.mkdir(exist_ok=True)
    try:
        for name in reversed(files.ALL):
            if (folder / name).exists():
                shutil.copy2(folder / name, previous / name)
        (folder / files.SUMMARY).unlink(missing_ok=True)
        for name in reversed(files.ALL):
            if (new / name).exists():
                (new / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
    finally:
        _recover(folder)


def _rescue_models(folder: RunFolder, new: RunFolder) -> None:
    if models := list(new.path.glob("*.joblib")):
        kept = Path(mkdtemp(prefix="models-", dir=folder.path))
        for path in models:
            path.replace(kept / path.name)
        log.warning("The run failed after it trained its models. They are in %s.", kept)


def _recover(folder: RunFolder) -> None:
    """Undo a replacement that was cut short, and remove what a killed command left behind."""
    previous = RunFolder(folder / PREVIOUS)
    if (previous / files.SUMMARY).exists() and not (folder / files.SUMMARY).exists():
        for name in reversed(files.ALL):
            old, current = previous / name, folder / name
            if not old.exists():
                current.unlink(missing_ok=True)
            elif not (current.exists() and filecmp.cmp(old, current, shallow=False)):
                shutil.copy2(old, current)
    shutil.rmtree(previous.path, ignore_errors=True)
    for path in filter(is_draft, folder.path.iterdir()):
        with suppress(OSError):
            path.unlink()
