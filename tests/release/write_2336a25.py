"""Writes the files under 2336a25/. It is run with that commit's package, and never again:

cd tests/release && PYTHONPATH=CHECKOUT_OF_THAT_COMMIT:.. python write_2336a25.py
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

from fake_server import serve
from release import write_f9cd7aa as earlier
from release.release_runs import (
    CALLS_RUN,
    CONVERSATIONS,
    HERE,
    PORT,
    REASONED_CALL,
    TOOLS,
    URL,
    copy_of,
)
from support import cli

from lsc_eval import Consensus

WRITTEN = HERE.resolve() / "2336a25"


def write_calls():
    os.environ["LSC_EVAL_STORE"] = "store.sqlite"
    for conversation, message in CONVERSATIONS:
        with serve(lambda body, message=message: message, PORT):
            Consensus("t", "sc", base_url=URL, store=True).ask(conversation, 2, tools=TOOLS)
    for folder in (Path(), WRITTEN):
        (folder / "tools.json").write_text(json.dumps(TOOLS) + "\n")
    with serve(lambda body: REASONED_CALL, PORT):
        cli(*CALLS_RUN, "--output", "calls")
    (WRITTEN / "calls").mkdir()
    for name in ("candidates.jsonl", "selections.jsonl", "run.json"):
        shutil.copy(Path("calls", name), WRITTEN / "calls")
    cli("export", "calls", "--keep-thinking", "--output", WRITTEN / "exports" / "calls.jsonl")


if __name__ == "__main__":
    WRITTEN.mkdir()
    earlier.WRITTEN, earlier.COMMANDS = WRITTEN, f"{earlier.COMMANDS} serve"
    earlier.write_flags()
    os.chdir(copy_of("2336a25", Path(tempfile.mkdtemp(), "copy")))
    earlier.write_checkpoint()
    write_calls()
    earlier.write_runs()
