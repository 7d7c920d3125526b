"""Listing what a store holds, removing a model's samples, and merging another store."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from lsc_eval.core.errors import InputError
from lsc_eval.store.database import CONTENT, FORMAT, TABLES, Store, format_of, insert_sample

UNKNOWN = "unknown"  # what format 1 stored, until a run uses it


def holdings(store: Store) -> dict[str, Counter[str]]:
    """For each model, its entries in each table and their `bytes`."""
    found = defaultdict[str, Counter[str]](Counter)
    with store.transaction() as db:
        for table in TABLES:
            content = CONTENT[table]
            query = f"SELECT model, count(*), sum(length({content})) FROM {table} GROUP BY model"
            for model, count, size in db.execute(query):
                found[model or UNKNOWN].update({table: count, "bytes": size})
    return dict(sorted(found.items()))


def remove(store: Store, model: str) -> None:
    """Its samples and readings. Its verdicts on other models' responses stay."""
    with store.transaction() as db:
        for table in ("samples", "readings"):
            db.execute(f"DELETE FROM {table} WHERE coalesce(model, ?) = ?", (UNKNOWN, model))
    with store.transaction() as db:
        db.execute("VACUUM")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def merge(store: Store, other: Path) -> Counter[str]:
    """Copy what the store lacks, all or nothing, and count it. `other` is only read."""
    if not other.is_file():
        raise InputError(f"{other} is not a file.")
    added, address = Counter[str](), f"{other.resolve().as_uri()}?mode=ro"
    with store.transaction() as db:
        try:
            with closing(sqlite3.connect(address, uri=True)) as source:
                if version := format_of(source, other):
                    model = "model" if version > 1 else "NULL"
                    query = f"SELECT key, number, CAST(sample AS BLOB), {model} FROM samples"
                    added["samples"] = sum(insert_sample(db, *row) for row in source.execute(query))
                    for table in ("readings", "verdicts"):  # each format has added one column
                        rows = source.execute(
                            f"SELECT *{', NULL' * (FORMAT - version)} FROM {table}"
                        )
                        insert = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)"
                        added[table] = db.executemany(insert, rows).rowcount
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot merge {other}: {error}. Nothing was changed.") from None
    return added
