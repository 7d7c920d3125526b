"""A released commit's package, for benchmarks that measure against it."""

import io
import subprocess
import tarfile
from pathlib import Path

RELEASE = "f9cd7aa"
ROOT = Path(__file__).parents[2]


def checkout(folder, commit=RELEASE):
    """Unpack the commit into `folder`. A process that starts there imports that package."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Path(folder)
