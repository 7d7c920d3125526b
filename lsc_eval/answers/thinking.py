"""The thinking block of reasoning models."""

OPEN, CLOSE = "<think>", "</think>"


def visible_start(text: str) -> int | None:
    """Where the text after the thinking block starts; None while the block is open."""
    end = text.find(CLOSE)
    if end >= 0:
        return end + len(CLOSE)
    return None if text.lstrip().startswith(OPEN) else 0


def visible(text: str) -> str:
    start = visible_start(text)
    if start is None:
        return ""
    return text[start:].lstrip() if start else text


def opened_by(prompt: str) -> str:
    """The opening tag, if the chat template wrote it, so that the response can carry it."""
    return f"{OPEN}\n" if prompt.rstrip().endswith(OPEN) else ""


def stop_position(text: str, stops: tuple[str, ...]) -> int | None:
    """Where the first stop string outside the thinking block starts."""
    if visible_start(text) is None:
        return None
    start = len(text) - len(visible(text))
    return min((at for stop in stops if (at := text.find(stop, start)) >= 0), default=None)
