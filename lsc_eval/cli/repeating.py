"""A command's line goes into its `run.json`, and `run --config FOLDER/run.json` runs it again."""

import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import shipped
from lsc_eval.evaluation.atomic_folder import RUN
from lsc_eval.evaluation.result_folder import read_infos


class Repeatable(TyperCommand):
    """Its context's `meta` holds the `command` to record, and the runs that it `repeats`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--config", "-C", type=Path)
        found, others = parser.parse_known_args(args)
        if self.name == "run" and found.config and found.config.name == RUN:
            ctx.meta["repeats"] = infos = read_infos(found.config.parent)
            args = [*_recorded(found.config, {info.command for info in infos}), *others]
        ctx.meta["command"] = shlex.join(["lsc-eval", str(self.name), *_kept(args)])
        return super().parse_args(ctx, args)


def _kept(arguments: Sequence[str]) -> list[str]:
    """Without where results go, which may take a token, or a consent that was one user's."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--output", "--output_path", "-o")
    parser.add_argument("--hf_hub_log_args", "--wandb_args", "--wandb_config_args", nargs="*")
    parser.add_argument("--confirm_run_unsafe_code", "--confirm-run-unsafe-code", action="count")
    return parser.parse_known_args(arguments)[1]


def _recorded(path: Path, commands: set[str | None]) -> list[str]:
    command = next(iter(commands), None)
    if len(commands) != 1 or not (command or "").startswith("lsc-eval run "):
        listed = "".join(f"\n  {one}" for one in sorted(filter(None, commands))) or " none."
        raise InputError(f"{path} does not record one `run` command. It records:{listed}")
    print(f"Repeating: {command}", file=sys.stderr)
    parts = _kept(shlex.split(str(command))[2:])
    for number, part in enumerate(parts):  # another installation has the presets elsewhere
        if "/presets/" in part and part.endswith(".yaml") and not Path(part).exists():
            parts[number] = str(shipped("presets") / Path(part).name)
    return parts
