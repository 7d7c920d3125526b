"""`select --ray`."""

import logging
from collections.abc import Mapping
from pathlib import Path

from lsc_eval.backends.models import Models
from lsc_eval.cli.options import Given
from lsc_eval.cli.output import given_or_new, result_folder
from lsc_eval.core.errors import InputError
from lsc_eval.evaluation.sharded.ray_cluster import RayCluster
from lsc_eval.evaluation.sharded.sharded_run import ShardedRun

log = logging.getLogger(__name__)


def select_on_ray(
    address: str,
    source: Path,
    given: Given,
    models: Models,
    writer: str | None,
    output: Path | None,
    other_flags: Mapping[str, object],
    command: str,
) -> None:
    """`other_flags` are those that only one machine takes."""
    if refused := [flag for flag, value in other_flags.items() if value is not None]:
        raise InputError(f"--ray does not take {' or '.join(refused)}.")
    run = ShardedRun(source, given, models, writer)
    with given_or_new(output, "select") as folder, result_folder(folder) as draft:
        if not output:
            log.info("If this is interrupted, resume it with --output %s", folder)
        with RayCluster.at(address) as cluster:
            run.write(cluster, folder, draft, command)
