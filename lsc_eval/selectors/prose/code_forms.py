"""The parsed form of a response that is code, SQL or JSON. No model of English reads those."""

import ast
import logging
import re
import textwrap
from collections.abc import Hashable
from contextlib import suppress

from lsc_eval.answers import json_values
from lsc_eval.answers.code import parse, program
from lsc_eval.selectors.prose.wording import Wording

# A fence that is never closed runs to the end.
FENCED = re.compile(r"(```+|~~~+(?=\w*\n))(?:([\w+#-]*)[ \t]*\r?\n)?(.*?)(?:\1|\Z)", re.S)
LONGEST_PARSED = 100_000  # characters; longer code is compared as it is written
LEAD_IN = 200  # characters of prose around code that is not fenced
_NOT_CODE = ("text", "txt", "plaintext", "output", "markdown", "md", "latex", "math")
_INLINE = re.compile(r"`([^`\n]+)`")
_STATES_AN_ANSWER = re.compile(r"\\boxed|\bthe (?:final )?answer is\b", re.I)
_SQL_START = (
    r"SELECT\b.*?\bFROM\b|INSERT\s+INTO|UPDATE\s+\S+\s+SET|DELETE\s+FROM|WITH\s+\w+\s+AS\s*\("
    r"|(?:CREATE|ALTER|DROP|TRUNCATE)\s+(?:\w+\s+){0,2}(?:TABLE|INDEX|VIEW|DATABASE|SCHEMA)"
)
_SQL = re.compile(rf"\s*(?:--[^\n]*\n\s*)*(?:{_SQL_START})", re.I | re.S)
_SQL_IN_PROSE = re.compile(rf"(?:^|(?<=: ))(?:{_SQL_START})(?:.*;|.*?(?=\n\n|\.?\Z))", re.S | re.M)
_SQL_DIALECTS = (None, "postgres", "mysql", "tsql")
_PYTHON_MARK = re.compile(
    r"[\w\])][(\[]|^\[.* for |^(?:import|from|return|lambda) |^[\w., ]+ = ", re.M
)
_COMMAND = re.compile(r"(?:\$ )?[a-z][\w.-]*(?: [\w.-]+){0,2} (?:--?[a-zA-Z]|[/~|]).*(?<![a-z]\.)")
_OTHER_CODE = re.compile(  # a command, statements as in C, or a regular expression
    rf"{_COMMAND.pattern}|(?s:(?:[a-z#/@]|\w+[.(])(?=.*[(=]).*[;}}])|\^\S+|[^\s`]*\\[dwsDWS][+*{{]\S*"
)
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_COMMENT = re.compile(rf"({_STRING})|(?<!\S)(?://|# )[^\n]*|/\*[\s*].{{,1000}}?\*/", re.S)
_SPACING = re.compile(rf"({_STRING})|\s*([(){{}}\[\],;=<>+|&:?!])\s*|(\s)\s*")

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of all that it does not know


def code_form(text: str) -> Hashable | None:
    """Equal for code that differs only in spacing, comments, fences, the case of keywords and the
    prose around it. None for prose, which may quote code in passing."""
    blocks = [(found[2] or "", found[3]) for found in FENCED.finditer(text)]
    blocks = [(name.lower(), code) for name, code in blocks if name.lower() not in _NOT_CODE]
    prose = FENCED.sub(" ", text).strip()
    if not blocks and (whole := _unfenced(text)):
        return (whole,)
    if not blocks and re.search(r"^def \w+\(.*:$", text, re.M):
        return (program_form(text, None),)
    if Wording.of(prose[:LEAD_IN]).opener or _STATES_AN_ANSWER.search(prose):
        return None
    forms = [_form(code, name) for name, code in _without_examples(blocks or _inline(prose))]
    if len(prose) > LEAD_IN and not any(name or _unfenced(code.strip()) for name, code in blocks):
        return None  # a table or a drawing, within an explanation
    return tuple(form for form in forms if form[1]) or None


def program_form(text: str, entry_point: str | None) -> Hashable:
    """The same for a response that is known to hold a Python program."""
    return _form(program(text, entry_point), "python")


def _inline(prose: str) -> list[tuple[str, str]]:
    """The code in a short sentence that only presents it. A single name is no code."""
    if len(prose) > LONGEST_PARSED:
        return []
    spans = [code for code in _INLINE.findall(prose) if not code.isidentifier()]
    around = _INLINE.sub(" ", prose)
    if not spans and (query := _SQL_IN_PROSE.search(prose)):
        spans, around = [query[0]], prose[: query.start()]
    if len(around) > LEAD_IN or Wording.of(around).negated:
        return []
    return [("", code) for code in spans]


def _without_examples(blocks: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The blocks after the last definition only show how to call it."""
    defines = [bool(re.search(r"^(?:def|class|function) \w", code, re.M)) for _, code in blocks]
    return blocks[: len(blocks) - defines[::-1].index(True)] if any(defines) else blocks


def _unfenced(text: str) -> tuple[str, Hashable] | None:
    """Much English parses as SQL or as Python, so a text must also look like code."""
    kind, form = _form(text, "") if _looks_like_code(text) else ("", None)
    if kind == "other" and not _OTHER_CODE.fullmatch(text):
        return None
    return (kind, form) if kind else None


def _looks_like_code(text: str) -> bool:
    if _SQL.match(text):
        return not text.split()[0].istitle() or bool(re.search("[;=*(]", text))
    is_equation = re.fullmatch(r"\w+ = [-\d./ ]+", text)  # "x = 5" gives the answer 5
    marked = text.startswith(("{", "[")) or _PYTHON_MARK.search(text)
    return bool((marked and not is_equation) or _OTHER_CODE.fullmatch(text))


def _form(code: str, language: str) -> tuple[str, Hashable]:
    code = textwrap.dedent(code).strip()
    if len(code) > LONGEST_PARSED:
        return "other", code
    if code.startswith(("{", "[")) and (found := json_values.alone(code)):
        return "json", json_values.frozen(found.value)
    if ("sql" in language or _SQL.match(code)) and (query := _sql(code)):
        return "sql", query
    bare = _COMMENT.sub(lambda found: found[1] or "", code).strip().removeprefix("$ ")
    if not _COMMAND.fullmatch(bare) or language.startswith("py"):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return "python", _python(code)
    return "other", _SPACING.sub(lambda found: found[1] or found[2] or " ", bare).rstrip(";")


def _python(code: str) -> str:
    tree = parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.dump(tree) if tree.body else ""


def _sql(code: str) -> str | None:
    import sqlglot  # it imports slowly

    for dialect in _SQL_DIALECTS:
        with suppress(sqlglot.errors.SqlglotError, RecursionError):
            trees = [
                tree for tree in sqlglot.parse(code, dialect) if tree and tree.key != "semicolon"
            ]
            return ";".join(tree.sql(dialect, comments=False, normalize=True) for tree in trees)
    return None
