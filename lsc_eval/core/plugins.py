"""Finding the user's own selectors, variations, selector sets and rubrics."""

import filecmp
import importlib
import inspect
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import digest

NAMING = ("selectors", "variations", "judges")  # the options that name plugins
YAML = (".yaml", ".yml")


def imported(kind: str, name: str) -> Any:
    """What a dotted name stands for. Its module is installed, or in the working directory."""
    try:
        if not _found(module := _module(name)) and _source(module, Path.cwd()):
            _import_from(Path.cwd())
        return resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {name!r}: {error}") from error


def source_digest(function: Any) -> str | None:
    """Of its whole file or, in a notebook, of its own lines."""
    function = getattr(function, "func", function)  # a partial
    for part in (inspect.getmodule(function), function):
        with suppress(TypeError, OSError):
            return digest(inspect.getsource(part or function))[:12]
    return None


def found_in(folders: Sequence[Path], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a YAML file, with their plugins also looked for in these folders."""
    found = dict(options)
    for key in NAMING:
        if isinstance(lines := found.get(key), str):
            lines = [part.strip() for part in lines.split(",")]
        if isinstance(lines, list):
            found[key] = [_located(line, folders) for line in lines]
    return found


def _located(line: Any, folders: Sequence[Path]) -> Any:
    """A file is given its path. A module keeps its name, and becomes importable."""
    name = line.get("name") if isinstance(line, Mapping) else line
    if not isinstance(name, str):
        return line
    if name is line and name.endswith(YAML):
        paths = (folder / name for folder in (Path(), *folders))
        return next((str(path) for path in paths if path.is_file()), name)
    if (module := _module(name)) != name:
        for folder in folders:
            if source := _source(module, folder):
                _import_from(folder)
                _refuse_namesake(module, source)
                break
    return line


def _module(name: str) -> str:
    return name.replace(":", ".").partition(".")[0]


def _source(module: str, folder: Path) -> Path | None:
    paths = (folder / f"{module}.py", folder / module) if module.isidentifier() else ()
    return next(filter(Path.exists, paths), None)


def _found(module: str) -> bool:
    return module in sys.modules or find_spec(module) is not None


def _import_from(folder: Path) -> None:
    """Last, so that the user's other files hide no installed package."""
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)
    importlib.invalidate_caches()


def _refuse_namesake(module: str, source: Path) -> None:
    """Python has one module of a name, so other code would run in place of this file's."""
    if source.is_file() and (spec := find_spec(module)):
        if not (spec.has_location and filecmp.cmp(str(spec.origin), source, shallow=False)):
            raise InputError(f"Rename {source}: Python has another {module} ({spec.origin}).")
