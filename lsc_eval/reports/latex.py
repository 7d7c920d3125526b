"""A page's tables in LaTeX. They are read from its markdown, so the two cannot differ."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from lsc_eval.evaluation.atomic_folder import PAPERS, TABLES
from lsc_eval.reports.for_paper import LATEX_NOTICE
from lsc_eval.reports.markdown import BRACKETS

NEEDS = r"% Needs \usepackage{booktabs}. With graphicx, a wide table is scaled to fit."
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    for letter in "αβγδεζηθικλμνξπρσςτυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_INTERVAL = re.compile(r" \([-+\d.]+, [-+\d.]+\)|" + re.escape(BRACKETS))
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "≈": r"$\approx$", "†": r"\dag{}", "⚠": "(!)", "–": "--"}
    | {"‡": r"\ddag{}", "≤": r"$\leq$", "≥": r"$\geq$", "′": "$'$", "−": "$-$"}
    | {
        sign: f"$\\{name.title() if sign.isupper() else name.lower()}$"
        for sign, name in _GREEK.items()
    }
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # TeX has no names for these
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)
_COMMANDS = {"strong": "textbf", "em": "emph", "code_inline": "texttt"}
_TABLE = r"""\begin{table}[htbp]
\centering\small
\providecommand{\resizebox}[3]{#3}
\caption{%s}
\label{tab:%s}
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}
\end{table}"""


def text(value: str) -> str:
    """Two hyphens stay two, and one that starts a number is a minus sign. Greek loses its
    accents, since pdfLaTeX has its letters only as symbols."""
    value = re.sub("[Ά-ώ]", lambda greek: unicodedata.normalize("NFD", greek[0])[0], value)
    parts = (part.translate(_ESCAPES) for part in re.split("(?<=-)(?=-)", value))
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", "{}".join(parts))


def _inline(node: SyntaxTreeNode) -> str:
    inner = "".join(map(_inline, node.children)) if node.children else text(node.content)
    return rf"\{_COMMANDS[node.type]}{{{inner}}}" if node.type in _COMMANDS else inner


def _table(table: SyntaxTreeNode, caption: str, label: str) -> str:
    rows = [row.children for part in table.children for row in part.children]
    columns = "".join("l" if "left" in str(cell.attrs.get("style")) else "r" for cell in rows[0])
    header, *body = (" & ".join(map(_inline, row)) + r" \\" for row in rows)
    if any(row.startswith(" &") for row in body):  # a row without a label continues a group
        body[1:] = [row if row.startswith(" &") else f"\\midrule\n{row}" for row in body[1:]]
    return _TABLE % (caption, label, columns, header, "\n".join(body))


def _tables(markdown: str, prefix: str = "", top: str = "h2") -> Iterator[tuple[str, str]]:
    """Each with its name, which is from its heading. Its caption is the headings above it from
    `top` down, and the paragraph that follows it."""
    blocks = SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).children
    headings, name, seen = dict[str, str](), "", Counter[str]()
    for block, after in zip_longest(blocks, blocks[1:]):
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            headings |= {block.tag: _inline(block)} if block.tag >= top else {}
            name = "-".join(re.findall("[a-z0-9]+", block.children[0].content.lower()))
        elif block.type == "table":
            has_key = after and after.type == "paragraph" and after.children[0].content[:1] != "!"
            key = [_inline(after)] if has_key else []
            caption = " ".join([*(f"{title}." for title in headings.values()), *key])
            seen[name] += 1
            own = f"{name}-{seen[name]}" if seen[name] > 1 else name
            yield own, _table(block, caption, prefix + own)


def _write(path: Path, *tables: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n\n".join([f"{LATEX_NOTICE}\n{NEEDS}", *tables]) + "\n", encoding="utf-8")


def write_tables(page: Path, markdown: str) -> None:
    """Beside the page. Each of the papers' tables also gets two files of its own."""
    _write(page.with_suffix(".tex"), *dict(_tables(markdown, f"{page.stem}:")).values())
    if page.name == PAPERS:
        for form, written in (("", markdown), ("-plain", _INTERVAL.sub("", markdown))):
            for name, table in _tables(written, top="h3"):
                _write(page.parent / TABLES / f"{name}{form}.tex", table)
