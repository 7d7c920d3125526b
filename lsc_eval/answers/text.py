"""Short free-text answers: words, numbers, symbols and literals."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from lsc_eval.answers import literals, yes_no
from lsc_eval.answers.values import Value, qualified
from lsc_eval.core.values import Question

MAX_BARE_WORDS = 4
MAX_UNMARKED_WORDS = 12  # a longer response without a mark is an explanation, not an answer

_WRAPPER = re.compile(r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|mbox|boldsymbol)\s*\{([^{}]*)\}")
_REASON = re.compile(r",? (?:because|since|which)\b|, as\b|; | [-–—] (?=[A-Za-z]{2})")
# The copula follows the answer in Japanese and Korean, and a prompt may ask for a closing tag.
_TAIL = re.compile(r"(?:です|입니다)$|(?<=[^!-~])</?[a-z]{2,}>$")
_ASIDE = re.compile(r"[,，] |，|(?<=[\w%])\s\(|\s(?:and|so|for|when|if|where)\s(?![^=]*$)")
_UNSPACED = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
_MARKUP = re.compile(r"(\*{1,3}|`+|\$+|_(?!_))(.+?)\1|\\[(\[](.+)\\[)\]]|[\"“](.+)[\"”]", re.DOTALL)
_BLANK = re.compile(
    r"(?i:(?:the |an? )?(?:(?:final )?answer(?: is)?:?)?)[\s.\"]*_{3,}[_\s.?\"]*"
)  # one to fill in
_QUOTED = re.compile(r'"+(\w[^"]*)""+|""+(\w[^"]*)"|"(\w[^"]*)|(\w[^"]*[^\W\d][.!?]?)"+')
_NUMBER = re.compile(
    r"([-+]?)([$€£¥₹]?)((?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?|\.\d+) ?([%°$€£¥₹]?)\.?"
)
_LETTER = r"[^\W\d_]"
# What never carries meaning among words, and what stands for it. The order matters.
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[−‐-―]", "-"),
        (r"^\s*[-*→] +(?=[^\W\d])|[-_*=]{4,}|^([^()]*[^\W\d]{2})\)$", r" \1"),  # bullets and rules
        (r"(?<![\w*])([*_])([^\W_][^*_]*)(?<! )\1(?![\w*])", r"\2"),  # emphasis
        (r"(?<![\d,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)", lambda match: match[0].replace(",", "")),
        (r"(?<![\d.])(\d+)\.0(?!\.?\d)", r"\1"),
        (rf"(?<={_LETTER})-(?=\w)|(?<=\w)-(?={_LETTER})|(?<={_LETTER}{{2}}) -+ ", " "),
        (rf"(?<={_LETTER}{{2}})[/_](?={_LETTER}{{2}})|\*\*(?!\d)|(?<={_LETTER}{{2}})\*$|`", " "),
        (rf"(?<={_LETTER}{{2}}) ?& ?(?={_LETTER}{{2}})", " and "),
        (rf"\(([^(),]*)\)|\[({_LETTER}[^\[\],]*)\]", r" \1\2 "),
        (
            r"(?<!\d)[.:](?!\d)|(?<=[^\W\d])[.:]|[.:](?!\d)|!(?!=)|[,;?\"'ʹ-ʽ«»‘-‟《-』]",
            " ",
        ),
        (rf"(?<![\w+#])(?:the|an|a)\s+(?!and\b|or\b)(?={_LETTER}{{2}}|[\d$])", ""),
    )
]


def undecorated(content: str) -> str:
    """Without LaTeX text commands, maths delimiters and markdown emphasis."""
    content = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", content))
    content = re.sub(r"\\[()\[\]]|(?<!\d)\*\*|\*\*(?!\d)|`", "", content)
    return content.replace("\\ ", " ").strip(" \t\n$*_")


def clause(content: str) -> str:
    """A statement without the reasons and asides that follow it."""
    return _ASIDE.split(_REASON.split(content, 1)[0], 1)[0]


def _is_ornament(character: str) -> bool:
    """Emoji, dingbats, bullets and invisible characters, but no sign of maths, money or music."""
    if character.isascii() or character in "°♯♭‰′":
        return False
    return unicodedata.category(character) in ("So", "Sk", "Cf", "Po") or character == "\ufe0f"


def _tokens(text: str) -> list[str]:
    """Words and symbols. A sign stays with its number, and C++ and C# are words."""
    text = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹])", "^", text).replace("™", "")
    text = unicodedata.normalize("NFKC", text).casefold()
    if not any(map(str.isalnum, text)):
        return list("".join(text.split()))
    if not text.isascii():
        text = "".join(" " if _is_ornament(c) else c for c in text)
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    # Combining marks are parts of words, though `\w` does not match them.
    marks = "".join(c for c in set(text) if unicodedata.category(c)[0] == "M")
    return re.findall(rf"(?:(?<![\w)])-(?=\d))?[\w{marks}]+(?:(?<=[a-z])[+#]+(?!\w))?|\S", text)


def normalise(answer: str) -> str:
    """Without case, the punctuation of sentences and English articles. Symbols stay."""
    return " ".join(_tokens(answer))


def words(text: str) -> str:
    """Normalised words, each between spaces. In a script without spaces, a character is one."""
    tokens = _UNSPACED.sub(r" \1 ", normalise(text)).split()
    return " ".join(["", *([t for t in tokens if len(t) > 1 or t.isalnum()] or tokens), ""])


def _plain(answer: str) -> Value:
    """A number with its currency or percent sign, or else words and symbols."""
    if number := _NUMBER.fullmatch(answer.strip().replace("−", "-")):
        size = Decimal(number[1] + number[3].replace(",", ""))
        return qualified(size, number[2] + number[4] or None)
    said = normalise(answer)
    if said != answer and re.fullmatch(r"-?[1-9]\d*", said):  # a number in brackets or ornaments
        return Value(Decimal(said), answer)
    return Value(said, answer)


@lru_cache(maxsize=4096)
def parsed(answer: str) -> Value:
    """A literal is exact: 'usAr' is not 'USAr'. Other text is compared by its words."""
    literal = literals.parsed(answer)
    if literal is None:
        return _plain(answer)
    if isinstance(literal, str):
        return Value(parsed(literal).core, literal, binding=True)
    if isinstance(literal, list) and literal and all(isinstance(item, str) for item in literal):
        # A JSON field often holds words as a list: ["Paris"].
        return Value(_plain(", ".join(literal)).core, literals.frozen(literal), binding=True)
    return Value(literals.frozen(literal))


def boxed(content: str, question: Question) -> str | None:
    """A box's content, without the markup and the double quotation marks around it."""
    content = content.strip()
    if _BLANK.fullmatch(content):
        return None
    if quoted := _QUOTED.fullmatch(content):  # a quotation mark is doubled, or has no partner
        content = quoted[quoted.lastindex or 0]
    while (markup := _MARKUP.fullmatch(content)) and (inner := markup[markup.lastindex or 0]):
        if not inner.strip(markup[1] or "") or (markup[1] or '"') in inner:
            break  # two pieces of markup, or symbols that only look like it
        if inner != inner.strip() and markup[4]:
            return repr(inner)
        content = inner.strip()
    if literals.parsed(content) is not None:
        return content
    content = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", content)).replace("\\ ", " ")
    content = re.sub(r"\\([&%#_${}])", r"\1", content)
    if any(map(str.isalnum, content)):
        content = re.sub(r"(?<!\d)\*\*|\*\*(?!\d)|\\[()\[\]]|\$+$(?<!\d\$)", "", content)
    return content.strip() or None


def field(source: str, question: Question) -> str | None:
    """A JSON value. A string is taken as it is, and quoted if it would otherwise lose something."""
    content = literals.parsed(source)
    if not isinstance(content, str):
        return source.strip('"')
    if "\\" in source and re.search(r"\\[a-z]+\{", source):
        return boxed(source[1:-1].replace("\\\\", "\\"), question)  # LaTeX, perhaps not escaped
    return content if content and content == content.strip() else repr(content)


def read(content: str, question: Question) -> str | None:
    """A statement without the reason that follows it."""
    if content.count("**") == 1:  # the sentence opened in bold, and the answer ends with it
        content = content.partition("**")[0] or content
    if (word := yes_no.opening(content, question)) and not re.match(r"\W*\w+, [A-Z]\w", content):
        return word  # but not a title, such as "Yes, Minister"
    reason = _REASON.search(content, literals.extent(content))
    statement = content[: reason.start() if reason else None].strip()
    return boxed(_TAIL.sub("", statement), question)


def last(text: str, question: Question) -> str | None:
    """A response of one short sentence, or a literal of any length."""
    text = text.strip()
    short = len(text) <= 20 * MAX_UNMARKED_WORDS and len(text.split()) <= MAX_UNMARKED_WORDS
    is_a_literal = len(text) <= 1000 and literals.parsed(text) is not None
    return boxed(text.rstrip(".") or text, question) if short or is_a_literal else None


def bare(text: str, question: Question) -> str | None:
    """A line of a few words, unless it is a title or a question."""
    is_a_title = text.startswith("#") or text.rstrip("*").endswith((":", "!", "?"))
    return None if is_a_title or len(text.split()) > MAX_BARE_WORDS else last(text, question)
