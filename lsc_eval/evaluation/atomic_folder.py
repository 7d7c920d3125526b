"""Replacing a result folder's files: all of them or none, and by one command at a time.

The folder itself is not swapped, since it may be a mount point or hold the user's own files. New
files are drafted inside it. Then the old ones move out and the new ones in, and until a list of
those is deleted, all of that can be undone. So old and new files never lie side by side.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lsc_eval.core.errors import InputError, refuse_windows

RUN = "run.json"
DETAILS, PAPERS = "leaderboard-details.md", "leaderboard-papers.md"
TABLES = "leaderboard-tables"
LOCK, DRAFT, OLD = ".lsc_eval.lock", ".lsc_eval.draft", ".lsc_eval.old"
_LISTING, _EMPTIED = ".incoming", ".emptied"  # in OLD
_DERIVED = ("plots", "evalplus")
_NAMED_BY_RUN = re.compile(r"\w+/\w+-[0-9a-f]{12}(-[\w-]+)?\.(png|pdf|svg|jsonl)")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty draft, whose files go into the folder unless the block raises."""
    refuse_windows()
    new, draft = not folder.exists(), folder / DRAFT
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        try:
            _undo(folder)
            draft.mkdir()
            yield draft
            _exchange(folder)
        except OSError as error:
            raise InputError(f"Nothing in {folder} was changed: {error}") from error
        finally:
            _undo(folder)
            if new and os.listdir(folder) == [LOCK]:
                shutil.rmtree(folder)


def restore(folder: Path) -> None:
    """Bring the old files back, if a command was killed while it exchanged them."""
    if (folder / OLD / _LISTING).exists():
        with _locked(folder):
            _undo(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another command is writing to {folder}. Wait for it, or give another --output."
        ) from None
    with held:
        yield


def _files(folder: Path) -> list[str]:
    """With run.json last, since that makes a folder a result folder."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return sorted(names, key=lambda name: name == RUN)


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)


def _exchange(folder: Path) -> None:
    draft, old = folder / DRAFT, folder / OLD
    incoming = _files(draft)
    for name in incoming:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder, where a result file must go.")
        with (draft / name).open("rb") as stream:  # a full disk may show only now
            os.fsync(stream.fileno())
    derived = [f"{kind}/{path.name}" for kind in _DERIVED for path in (folder / kind).glob("*")]
    papers = [PAPERS, PAPERS.replace(".md", ".tex")]
    papers += [f"{TABLES}/{path.name}" for path in (folder / TABLES).glob("*.tex")]
    stale = [*filter(_NAMED_BY_RUN.fullmatch, derived), *papers] if RUN in incoming else []
    old.mkdir()
    (old / _LISTING).write_text(json.dumps(incoming))
    outgoing = dict.fromkeys([*reversed(incoming), *stale])
    _move([name for name in outgoing if (folder / name).exists()], folder, old)
    (old / _EMPTIED).touch()
    _move(incoming, draft, folder)
    (old / _LISTING).unlink()


def _undo(folder: Path) -> None:
    """Roll an unfinished exchange back, and clear up. It can be interrupted and repeated."""
    old = folder / OLD
    if (old / _LISTING).exists():
        if (old / _EMPTIED).exists():
            for name in reversed(json.loads((old / _LISTING).read_text())):
                (folder / name).unlink(missing_ok=True)
            (old / _EMPTIED).unlink()
        _move([name for name in _files(old) if name != _LISTING], old, folder)
    for leftover in (old, folder / DRAFT):
        shutil.rmtree(leftover, ignore_errors=True)
