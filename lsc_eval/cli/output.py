"""Where a command's results go, and what it prints of them."""

import gc
import logging
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from lsc_eval.evaluation.atomic_folder import LOCK, RUN, TABLES, replacing
from lsc_eval.reports.for_paper import PLAIN, ForPaper

if TYPE_CHECKING:
    from lsc_eval.reports.front_page import Front

TEXT_WIDTH = 100


class Once(logging.Filter):
    """Lets each warning through once, however many seeds and tasks give rise to it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        known = record.getMessage() in self.said
        self.said.add(record.getMessage())
        return not known


once = Once()


@contextmanager
def result_folder(folder: Path, paper: ForPaper = PLAIN) -> Iterator[Path]:
    """A draft for the caller's results. It gets its reports, and then replaces the folder's."""
    with replacing(folder) as draft:
        yield draft
        if not (draft / RUN).exists():
            return
        gc.set_threshold(50_000)  # the imports and reports make many objects, and little garbage
        from lsc_eval.reports.leaderboard import write_reports

        paper = paper.and_those_in(folder)
        front = write_reports(draft, paper)
    _show(front, folder, paper)


def _show(front: "Front", folder: Path, paper: ForPaper) -> None:
    """One table. A single run's verdict comes last, where the eye rests when a command ends."""
    from rich.console import Console
    from rich.markdown import Markdown

    from lsc_eval.reports.abstention_text import abstaining

    console = Console()
    console.width = console.width if console.is_terminal else 160

    def paragraph(text: str) -> str:
        width = min(console.width, TEXT_WIDTH)
        return textwrap.fill(text, width, break_on_hyphens=False, break_long_words=False)

    console.print(Markdown(front.table(), hyperlinks=False))
    for warning in front.warnings(besides=once.said):
        print(paragraph(warning), end="\n\n")
    for findings in front.everything:
        print(*(f"{misread.example}\n\n" for misread in findings.run.misreads), sep="", end="")
    for title, lines in map(abstaining, front.everything):
        if lines:  # only under --max-error
            print(title, *map(paragraph, lines), sep="\n", end="\n\n")
    ranks = ", which also ranks the models," * bool(front.comparisons)
    print(f"The leaderboard{ranks} is in {folder / 'leaderboard.md'}")
    if paper.latex:
        print(f"Its tables in LaTeX are in {folder / 'leaderboard.tex'} and {folder / TABLES}")
    for kind in sorted(paper.plots):
        print(f"The plots as {kind.upper()} are in {folder / 'plots'}")
    if verdict := front.verdict:
        print(f"\n{verdict[0]}\n{paragraph(verdict[1])}")


@contextmanager
def given_or_new(output: Path | None, link: str | None = None) -> Iterator[Path]:
    """By default a new folder in runs/, to which the `link` there leads once it has results."""
    if output:
        yield output
        return
    (runs := Path("runs")).mkdir(exist_ok=True)
    prefix = "-".join(filter(None, [link, f"{datetime.now():%Y-%m-%dT%H-%M-%S}"]))
    for number in count(1):
        folder = runs / (prefix if number == 1 else f"{prefix}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        if [path.name for path in folder.iterdir()] in ([], [LOCK]):
            shutil.rmtree(folder)
    if link:
        if (newest := runs / link).is_dir() and not newest.is_symlink():
            newest.rename(runs / f"{link}-before-{folder.name.removeprefix(f'{link}-')}")
        (made := runs / f".{folder.name}").symlink_to(folder.name)
        made.replace(newest)
