"""The program in a response.

evalplus's own `sanitize` drops decorated functions and functions without `return`.
"""

import ast
import re
import warnings

_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_CODE_START = re.compile(r"^(?:def |class |import |from \S+ import |@)", re.MULTILINE)
_DEMONSTRATION = (ast.Assert, ast.Expr, ast.Assign, ast.If, ast.For, ast.While, ast.Try)
MAX_REPAIRS = 5


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def program(response: str, entry_point: str | None = None) -> str:
    """The block that defines the function, without the prose and trial calls around it."""
    blocks = _FENCED.findall(response)
    if not blocks:
        start = _CODE_START.search(response)
        blocks = [response[start.start() :] if start and response[0] not in " \t" else response]
    defining = [block for block in blocks if f"def {entry_point}(" in block]
    source = defining[-1] if defining else blocks[0]
    lines = source.split("\n")
    for _ in range(MAX_REPAIRS):
        try:
            tree = parse("\n".join(lines))
        except SyntaxError as error:
            # Prose after the code starts in the first column; a fault inside a function stays.
            at = (error.lineno or 1) - 1
            if not 0 < at < len(lines) or lines[at][:1].isspace():
                break
            lines = lines[:at]
        except (ValueError, RecursionError, MemoryError):
            break
        else:
            return _without_trials(tree, lines, entry_point)
    return source


def _without_trials(tree: ast.Module, lines: list[str], entry_point: str | None) -> str:
    dropped = {entry_point, "print", "input", "__name__", "doctest", "unittest"}
    for node in tree.body:
        names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
        stored = {n.id for n in names if isinstance(n.ctx, ast.Store)}
        uses_dropped = any(n.id in dropped for n in names)
        if isinstance(node, _DEMONSTRATION) and uses_dropped and entry_point not in stored:
            dropped |= stored
            end = node.end_lineno or node.lineno
            lines[node.lineno - 1 : end] = [""] * (end - node.lineno + 1)
    return "\n".join(lines).strip("\n") + "\n"
