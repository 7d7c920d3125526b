"""One SQLite file that keeps samples, readings and verdicts from the moment they exist."""

import json
import os
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from lsc_eval.core.errors import InputError, refuse_windows
from lsc_eval.core.values import Array, Candidate
from lsc_eval.store import decoding, journal

T = TypeVar("T")

FORMAT = 3
APPLICATION_ID = 0x4C534345  # "LSCE"
STAND_IN = "+"
CONTENT = {"samples": "sample", "readings": "value", "verdicts": "verdict"}  # by table
TABLES = tuple(CONTENT)
FIRST_TABLES = (
    "samples (key TEXT, number INTEGER, sample TEXT NOT NULL, PRIMARY KEY (key, number))",
    "readings (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "verdicts (key TEXT PRIMARY KEY, verdict TEXT NOT NULL)",
)
# MIGRATIONS[n] leads from format n to the next. A new file is at format 0.
MIGRATIONS = (
    [f"CREATE TABLE {table}" for table in FIRST_TABLES],
    [f"ALTER TABLE {table} ADD COLUMN model TEXT" for table in TABLES],
    [f"ALTER TABLE {table} ADD COLUMN seconds REAL" for table in ("readings", "verdicts")],
)


def default_path() -> Path | None:
    """`LSC_EVAL_STORE`, where "off" means no file; else the user's cache folder."""
    given = os.environ.get("LSC_EVAL_STORE")
    if given == "off":
        return None
    return Path(given).expanduser() if given else user_cache_path("lsc_eval") / "store.sqlite"


def format_of(db: sqlite3.Connection, path: Path | None) -> int:
    """0 for an empty database. One that we cannot read is refused."""
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (owner or version or tables) and owner != APPLICATION_ID:
        raise InputError(f"{path} is another program's database, not an lsc_eval store.")
    if version > FORMAT:
        raise InputError(
            f"The store {path} has format {version}, and this lsc_eval reads up to "
            f"{FORMAT}. Upgrade lsc_eval, or point LSC_EVAL_STORE at another file."
        )
    return version


def _sample(content: bytes | str) -> Candidate | None:
    try:
        return decoding.candidate(content)
    except decoding.DAMAGE:
        return None


def insert_sample(
    db: sqlite3.Connection, key: str, number: int, sample: bytes | str, model: str | None
) -> bool:
    """Whether it was added. It replaces nothing, and stands in for one that is damaged."""
    held = "SELECT CAST(sample AS BLOB) FROM samples WHERE key = ? AND number = ?"
    insert = "INSERT OR IGNORE INTO samples VALUES (?, ?, CAST(? AS TEXT), ?)"
    while not db.execute(insert, (key, number, sample, model)).rowcount:
        if _sample(db.execute(held, (key, number)).fetchone()[0]) or not _sample(sample):
            return False
        key += STAND_IN
    return True


class Store:
    """Without a path the store is temporary and ends with the process.

    An entry's `model` is a name for listings alone, and None where it is not known. A damaged
    entry is counted when it is read, and the run makes it again. A damaged sample stays as it
    is, since it may be rescued: the new one goes under its key with `STAND_IN` appended.
    """

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock, self.counts = path, threading.RLock(), Counter[str]()
        self._damaged = set[tuple[str, int]]()
        with self._guard():
            if path:
                refuse_windows()
                path.parent.mkdir(parents=True, exist_ok=True)
                self._db = journal.connect(path, partial(format_of, path=path))
            else:
                self._db = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._db.close)  # which moves the log into the file itself
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                self._migrate()

    def _migrate(self) -> None:
        version = format_of(self._db, self.path)
        for statement in chain.from_iterable(MIGRATIONS[version:]):
            self._db.execute(statement)
        if version < FORMAT:
            self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise InputError(
                f"Cannot use the store {self.path}: {error}. What it holds is intact. Check the "
                "disk's free space and the file's permissions, then run the same command again."
            ) from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The store {self.path} is damaged ({error}) and was left as it is. Point "
                "LSC_EVAL_STORE at a new file, or rescue this one with sqlite3's .recover."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._guard(), self._db:
            yield self._db

    def _derived(self, table: str, key: str, decode: Callable[[bytes], T]) -> T | None:
        """A reading or a verdict. A damaged one makes way, since the samples give it again."""
        query = f"SELECT CAST({CONTENT[table]} AS BLOB) FROM {table} WHERE key = ?"
        with self.transaction() as db:
            for (content,) in db.execute(query, (key,)).fetchall():
                try:
                    return decode(content)
                except decoding.DAMAGE:
                    db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
                    self.counts[f"damaged_{table}"] += 1
        return None

    def samples(self, key: str) -> dict[int, Candidate]:
        query = "SELECT number, CAST(sample AS BLOB) FROM samples WHERE key = ?"
        with self._guard():
            stored = {n: _sample(content) for n, content in self._db.execute(query, (key,))}
            if damaged := [number for number, sample in stored.items() if sample is None]:
                stand_ins = self.samples(key + STAND_IN)
                stored |= {number: stand_ins.get(number) for number in damaged}
                lost = {(key.rstrip(STAND_IN), n) for n in damaged if n not in stand_ins}
                self.counts["damaged_samples"] += len(lost - self._damaged)
                self._damaged |= lost
        return {number: sample for number, sample in stored.items() if sample is not None}

    def add_sample(
        self, key: str, number: int, candidate: Candidate, model: str | None = None
    ) -> None:
        """If another run stored this sample first, its copy stands."""
        sample = decoding.sample_json(candidate)
        with self.transaction() as db:
            insert_sample(db, key, number, sample, model)

    def name_samples(self, keys: Iterable[str], model: str) -> None:
        """Format 1 kept no names, so its samples get theirs when a run next uses them."""
        with self.transaction() as db:
            statement = "UPDATE samples SET model = ? WHERE key = ? AND model IS NULL"
            db.executemany(statement, ((model, key) for key in keys))

    def reading(self, key: str) -> bytes | None:
        return self._derived("readings", key, bytes)

    def vector(self, key: str, logprobs: int | None = None) -> Array | None:
        """A unit vector or, given their number, log-probabilities."""
        return self._derived("readings", key, partial(decoding.vector, logprobs=logprobs))

    def add_readings(
        self, readings: Mapping[str, bytes], model: str | None = None, seconds: float = 0
    ) -> None:
        rows = [(key, value, model, seconds) for key, value in readings.items()]
        with self.transaction() as db:
            db.executemany("INSERT OR IGNORE INTO readings VALUES (?, ?, ?, ?)", rows)

    def verdict(self, key: str) -> Any:
        return self._derived("verdicts", key, decoding.verdict)

    def add_verdict(self, key: str, verdict: object, model: str | None, seconds: float) -> None:
        row = (key, json.dumps(verdict), model, seconds)
        with self.transaction() as db:
            db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", row)

    def seconds(self, keys: Iterable[str], table: str = "readings") -> float:
        """What these entries took to make. Those from before format 3 are counted as untimed."""
        query = f"SELECT total(seconds), count(*) - count(seconds) FROM {table} WHERE key IN "
        with self._guard():
            listed = "(SELECT value FROM json_each(?))"
            seconds, untimed = self._db.execute(query + listed, [json.dumps([*keys])]).fetchone()
            self.counts["untimed"] += untimed
        return float(seconds)


def interrupted_message() -> str:
    if (path := default_path()) is None:
        return "\nInterrupted. The store is off, so nothing was kept."
    return f"\nInterrupted. Finished work is in {path}. Run the same command again to resume."
