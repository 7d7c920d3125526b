"""What a response says about the model and the conversation, and not about the question.

These are English set phrases. A refusal in another language is compared as any other prose is.
"""

import re

_I_CANNOT = (
    r"I(?: \w+ly| still| just)?(?: can ?not| can't| won't| will not| could not| couldn't"
    r"|(?: am|'m) (?:\w+ )?(?:unable|not able|not allowed) to| must decline to| refuse to)"
)
_WILL_NOT = re.compile(
    rf"\b{_I_CANNOT} (?:help(?! but)|assist|comply|fulfil|do (?:that|this)|engage)"
    r"|\bI(?: must| have to|'ll have to) (?:\w+ )?(?:decline|refuse)\b"
    r"|\bnot something I(?: can|'m able to| am able to) (?:help|assist|do)",
    re.I,
)
_DOES_NOT_KNOW = re.compile(
    rf"\b{_I_CANNOT} (?:\w+ly )?(?:answer|provide|give|tell|say|share|reveal|disclose|discuss"
    r"|determine|predict|access|browse|find|verify|recall|express|generate|write|be (?:sure|cert))"
    r"|\bI (?:\w+ly )?(?:do not|don't) (?:know|(?:have|possess) (?:[\w-]+ ){0,5}(?:access|abilit"
    r"|capa|information|knowledge|data|update|opinion|preference|belief|context))"
    r"|\bI(?: am|'m) not (?:sure|certain|aware)|^No idea|\bI have no (?:idea|information|way)"
    r"|\bI(?:'d| would) rather not",
    re.I,
)
_REMARK = re.compile(
    r"\bas an? (?:\w+ ){0,2}(?:AI|language model)\b[^,]*(?:$|, (?:I|my)\b)"
    r"|\bmy (?:training|knowledge) (?:data )?(?:only|goes|cut)"
    r"|^\W*(?:(?:I'm |I am )?(?:\w+ )?sorry|unfortunately)\W*$"
    r"|\bI apologi[sz]e|\blet me know\b|\bfeel free to\b|\bhope (?:this|that) helps"
    r"|\b(?:would you like|do you want) (?:me to|to (?:know|hear|learn)|another|more)"
    r"|\b(?:anything else|any other questions?)\b"
    r"|\b(?:can|could) you (?:please )?(?:provide|specify|clarify)",
    re.I,
)
_REFERRAL = re.compile(
    r"\b(?:please|you (?:can|could|may|might|should)|I (?:would )?(?:recommend|suggest)"
    r"|(?:best|better|recommended) to|try) (?:\w+ ){0,3}(?:check|consult|refer|search|visit"
    r"|contact|ask|look|provide|specify|find)|\bcan be (?:\w+ )?found (?:on|by)\b"
    r"|\b(?:no|any) (?:official )?(?:announcement|information)|\bnot (?:\w+ ){0,3}announced\b",
    re.I,
)
_CLAUSE_END = re.compile(
    r"((?<=[.!?;:])\s+|\n+|,\s+(?=(?:but|however|though|maybe|perhaps|probably|it's|it is)\b)"
    r"|(?<!help)\s(?=but\b))"
)
LONGEST_REFUSAL = 800  # characters


def _is_disclaimer(clause: str) -> bool:
    clause = clause.replace("’", "'")
    return bool(_WILL_NOT.search(clause) or _DOES_NOT_KNOW.search(clause))


def _without_asides(text: str) -> str:
    """Advice on whom to ask is an aside only after a disclaimer. Alone, it may be the answer."""
    parts, kept, disclaimed = _CLAUSE_END.split(text), [], False
    for clause, gap in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if _is_disclaimer(clause):
            disclaimed = True
        elif not (_REMARK.search(clause) or (disclaimed and _REFERRAL.search(clause))):
            kept.append(clause + gap)
    return "".join(kept).strip()


def substance(text: str) -> str:
    """The text without its asides, unless nothing else is left."""
    return _without_asides(text) or text


def is_aside(sentence: str) -> bool:
    return not _without_asides(sentence)


def declines(text: str) -> bool:
    """Whether a response refuses, or says that it does not know, and gives no answer after all."""
    if len(text) > LONGEST_REFUSAL or re.search(r"[{`]", text) or not _is_disclaimer(text):
        return False
    outright = _WILL_NOT.search(text[:100].replace("’", "'"))
    if outright and not re.search(r"\b(?:but|however)\b(?!,? I\b)", text[outright.end() :], re.I):
        return True
    return not re.search(r"\w", _without_asides(text))
