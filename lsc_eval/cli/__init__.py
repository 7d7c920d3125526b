"""`lsc-eval`. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from lsc_eval.cli import export, judge, output, report, reproduce, run, select, serve, store, train
from lsc_eval.cli.repeating import Repeatable
from lsc_eval.core.errors import BudgetSpent, InputError, refuse_windows
from lsc_eval.store.database import interrupted_message

app = typer.Typer(
    help="Sample, select and score with lm-evaluation-harness. --debug shows tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"lsc-eval {version('lsc_eval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the release.", callback=_show_version, is_eager=True),
    ] = False,
) -> None: ...


app.command()(run.demo)
PASSING_FLAGS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
app.command(cls=Repeatable, context_settings=PASSING_FLAGS_ON)(run.run)
app.command(context_settings=PASSING_FLAGS_ON)(reproduce.reproduce)
app.command(cls=Repeatable)(select.select)
for command in (train.collect, train.train, train.lens, judge.judge):
    app.command()(command)
app.command()(serve.serve)
app.command()(report.report)
app.command()(export.export)
app.command()(report.tasks)
app.add_typer(store.app, name="store")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    handler, logger = logging.StreamHandler(), logging.getLogger("lsc_eval")
    handler.addFilter(output.once)
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are cleared up
    atexit.register(gc.freeze)  # or Python walks every object once more before it ends
    try:
        refuse_windows()
        app([argument for argument in sys.argv[1:] if argument != "--debug"], prog_name="lsc-eval")
    except BudgetSpent as stop:
        print(stop, file=sys.stderr)
        sys.exit(3)
    except (InputError, OSError, FloatingPointError) as error:
        if "--debug" in sys.argv:
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if isinstance(stop.code, int) and stop.code == 130 and not stop.__suppress_context__:
            print(interrupted_message(), file=sys.stderr)
        raise
