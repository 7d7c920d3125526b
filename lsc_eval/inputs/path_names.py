"""What MRC's paths are called, in our results and in a user's file."""

from collections.abc import Sequence

from lsc_eval.inputs.option_groups import MGSM_LANGUAGES

PLAIN = "plain"  # the unvaried path, which every dimension shares
REWRITES = {PLAIN: "Vanilla", "rws": "RwS", "q_rws": "Q+RwS", "rts_q": "RtS Q", "rts": "RtS"}
_TITLES = {title.lower(): name for name, title in REWRITES.items()} | {"order1": PLAIN}


def named_paths(
    paths: Sequence[str | None], languages: Sequence[str | None]
) -> dict[str, list[str | None]]:
    """Each response's `path` and `language`. Either can stand for the other."""
    found: dict[str, list[str | None]] = {"path": [], "language": []}
    translated = len(set(languages)) > 1
    for path, language in zip(paths, languages, strict=True):
        language = language or (path if path in MGSM_LANGUAGES else None)
        path = path and _TITLES.get(path.lower(), path)
        if not path or path == language or (path == PLAIN and translated):
            is_english = not language or language.replace("_", "-").partition("-")[0] == "en"
            path = PLAIN if is_english else language
        found["path"].append(path)
        found["language"].append(language)
    return found
