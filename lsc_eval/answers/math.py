"""Mathematical expressions, compared by math-verify in a process that can be killed.

math-verify's own time-out is a signal, which works on the main thread only and cannot
stop an expression that fills the memory.
"""

import atexit
import json
import re
import subprocess
import sys
import threading
from functools import lru_cache
from queue import Empty, SimpleQueue

from lsc_eval.answers import number

TIME_LIMIT = 3.0
START_LIMIT = 120.0


def from_marked(content: str, boxed: bool) -> str | None:
    if boxed:
        return content or None
    if inline := re.search(r"\$+([^$]+)\$|\\\((.+?)\\\)", content):
        return (inline[1] or inline[2]).strip()
    bare = content.strip(" *$").removesuffix("\\]").strip()
    is_prose = re.search(r"(?<![\\A-Za-z{])[A-Za-z]{3}|^[a-z]{2}\b", bare)
    return number.from_marked(bare) if is_prose else bare or None


class _Checker:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[str] | None = None
        self.opaque: set[str] = set()
        atexit.register(self.stop)

    def _start(self) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "lsc_eval.answers.math_worker"]
        process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, start_new_session=True)
        replies: SimpleQueue[str] = SimpleQueue()

        def listen() -> None:
            for line in process.stdout or ():
                replies.put(line)
            replies.put("null")

        threading.Thread(target=listen, daemon=True).start()
        if json.loads(replies.get(timeout=START_LIMIT)) is None:
            raise RuntimeError("math-verify did not start")
        self.replies = replies
        return process

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def ask(self, first: str, second: str) -> bool | None:
        with self.lock:
            self.process = self.process or self._start()
            print(json.dumps([first, second]), file=self.process.stdin, flush=True)
            verdict: bool | None = None
            try:
                verdict = json.loads(self.replies.get(timeout=TIME_LIMIT))
            except Empty:
                pass
            finally:
                if verdict is None:
                    self.stop()
            return verdict


_checker = _Checker()


@lru_cache(maxsize=100_000)
def matches(gold: str, answer: str) -> bool | None:
    """Whether `answer` matches `gold`; None if the check ran out of time."""
    if "".join(gold.split()) == "".join(answer.split()):
        return True
    if re.fullmatch(r"(0|-?[1-9]\d*) (0|-?[1-9]\d*)", f"{gold} {answer}"):
        return False
    if not _checker.opaque.isdisjoint((gold, answer)):
        return None
    verdict = _checker.ask(gold, answer)
    if verdict is None:
        # Find the culprit, so that it costs one time-out and not one for every other answer.
        _checker.opaque.update(x for x in (gold, answer) if _checker.ask("1", x) is None)
    return verdict
