"""JSON whose numbers keep all their digits."""

import json
from decimal import Decimal
from typing import Any, Self

_STRING = json.JSONEncoder(ensure_ascii=False).encode


class LongNumber(float):
    """A number with more digits than a float holds. It computes as a float, and prints whole."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number

    def __getnewargs__(self) -> tuple[Any]:
        return (self.digits,)

    def __repr__(self) -> str:
        return self.digits


def number(digits: str) -> float:
    """For `parse_float`. The result is a plain float wherever that loses nothing."""
    value = float(digits)
    if len(digits) < 16 or repr(value) == digits or Decimal(repr(value)) == Decimal(digits):
        return value
    return LongNumber(digits)


DECODER = json.JSONDecoder(parse_float=number)


def dumps(value: Any, ensure_ascii: bool = True) -> str:
    """As `json.dumps`, which would round a `LongNumber`."""
    if isinstance(value, LongNumber):
        return value.digits
    if isinstance(value, list | tuple):
        return f"[{', '.join([dumps(item, ensure_ascii) for item in value])}]"
    if isinstance(value, dict):
        entries = [
            f"{dumps(str(key), ensure_ascii)}: {dumps(entry, ensure_ascii)}"
            for key, entry in value.items()
        ]
        return f"{{{', '.join(entries)}}}"
    return json.dumps(value) if ensure_ascii else _STRING(value)


def encodable(text: str) -> str:
    """With "?" for each lone surrogate, which JSON allows and no tokenizer or file takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def readable(value: Any) -> str:
    """For prompts and for people: without escapes for letters outside ASCII."""
    return encodable(dumps(value, ensure_ascii=False))
