import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.stats import beta
from support import ROOT, cli, read_lines, write_lines

import lsc_eval
from lsc_eval import InputError
from lsc_eval.core.values import Candidate, Question
from lsc_eval.selectors import Pool, certainty, rules, usc, votes, wucs
from lsc_eval.selectors.fields import voters_in
from lsc_eval.selectors.meaning_classes import fit_threshold, meaning_classes
from lsc_eval.selectors.registry import declared, resolve
from lsc_eval.selectors.stop_rule import samples_needed, stop_point


def pool(candidates, classes=None, **extra):
    classes = classes or [None] * len(candidates)
    return Pool(
        Question("0", "q", "number"), candidates, [str(c) for c in classes], classes, **extra
    )


def weighted(tokens, probabilities):
    return Candidate("x", tokens=tuple(tokens), logprobs=tuple(np.log(probabilities)))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_wucs_by_hand():
    # v0 = {1: 0.6, 2: 0.5}, v1 = {1: 1}, v2 = {2: 0.2, 3: 0.8}, and |V| = 3.
    candidates = [
        weighted([1, 1, 2], [0.4, 0.8, 0.5]),
        weighted([1], [1]),
        weighted([2, 3], [0.2, 0.8]),
    ]
    expected = [(0.6 + 0.1) / 6 * 0.16 ** (1 / 3), 0.6 / 6, 0.1 / 6 * 0.4]
    selection = wucs.wucs(pool(candidates))
    assert selection.scores == pytest.approx(expected)
    assert (selection.index, selection.confidence) == (1, pytest.approx(0.1))


def test_ucs_by_hand():
    assert lsc_eval.select(["a b", "a b c", "c d"], "ucs").scores == pytest.approx(
        [2 / 8, 3 / 8, 1 / 8]
    )


def confident(*confidences):
    return Candidate("x", confidences=confidences)


@pytest.mark.parametrize(
    ("over", "window", "score"),
    # Windows of two: 1.5, 2.5, ... 20.5, then 14. The lowest tenth of those 21 is two of them.
    [("lowest", 2, 1.5), ("lowest_tenth", 2, 2), ("tail", 2, 14), ("mean", 2, 238 / 22)]
    + [(over, 2048, 238 / 22) for over in ("lowest", "lowest_tenth", "tail")],
)
def test_deepconfs_scores_by_hand(over, window, score):
    given = pool([confident(*range(1, 22), 7), confident(10)], [0, 1])
    found = certainty.deepconf(given, over, window, keep=1)
    assert found.scores == pytest.approx([score / (score + 10), 10 / (score + 10)])


def test_deepconf_drops_the_least_sure_of_the_responses_that_answer():
    given = pool(list(map(confident, (4, 5, 6, 10, 15))), [0, 0, 0, 3, None])
    expected = {1: (0, 15 / 40), 0.9: (1, 11 / 36), 0.5: (3, 10 / 31), 0.1: (3, 10 / 25)}
    for keep, (index, confidence) in expected.items():
        found = certainty.deepconf(given, keep=keep)
        assert (found.index, found.confidence) == (index, pytest.approx(confidence))
    assert certainty.deepconf(pool([Candidate("")] * 2)).confidence == 0


def test_a_vote_by_self_certainty_by_hand():
    given = pool([Candidate("x", self_certainty=own) for own in (9, 8, 12)], [0, 0, 2])
    found = certainty.weighted_sc(given, "borda", power=2, signal="self_certainty")
    assert (found.index, found.confidence) == (2, pytest.approx(9 / 14))


def test_weighted_votes_by_hand():
    given = pool([weighted([1], [p]) for p in (0.1, 0.2, 0.8)], [0, 0, 2])
    assert certainty.weighted_sc(given, temperature=1).confidence == pytest.approx(0.8 / 1.1)
    assert certainty.weighted_sc(given, "borda", power=2).confidence == pytest.approx(9 / 14)
    assert certainty.weighted_sc(given, "borda").index == 0  # 1 + 2 ties with 3


def test_without_any_answer_a_vote_still_prefers_a_response_that_says_something():
    given = pool([Candidate.failure("down"), Candidate(" "), Candidate("Who knows?")])
    assert votes.sc(given).index == 2


def test_semantic_entropy_by_hand():
    selection = lsc_eval.select(["1", "2", "2", "none"], "semantic_entropy")
    assert (selection.index, selection.confidence) == (1, pytest.approx(1 - 1.5 / 2))


@pytest.mark.parametrize("seed", range(30))
def test_lsc_rules_match_plain_loops(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(4, 12))
    vectors = unit(rng.normal(size=(3, 8))[rng.integers(0, 3, n)] + 0.2 * rng.normal(size=(n, 8)))
    cos = vectors @ vectors.T
    others = [sorted((cos[i, j] for j in range(n) if j != i), reverse=True) for i in range(n)]
    w = [sum(math.exp(c / 0.5) for c in row) / (n - 1) for row in others]
    assert rules.soft_mean(cos)[:2] == (w.index(max(w)), pytest.approx(max(w) / math.e**2))

    by_k = {k: [sum(row[:k]) / k for row in others] for k in range(2, n)}
    k = max(range(3, n), key=lambda k: max(by_k[k - 1]) - max(by_k[k])) - 1
    index, confidence, _ = rules.top_k(cos, 0.1)
    assert index == by_k[k].index(max(by_k[k]))
    assert confidence == pytest.approx(sum(math.exp((c - 1) / 0.1) for c in cos[index]) / n)


def test_modex_keeps_the_larger_cluster_and_its_centre():
    texts = [
        "dogs bark loudly",
        "the cat sat on it",
        "dogs bark loudly too",
        "the cat sat on a mat",
        "a cat sat on a mat",
    ]
    selection = lsc_eval.select(texts, "modex")
    degree = (4 / 7 + 3 / 6 + 2 / 5) / 3 + (5 / 6 + 4 / 6 + 3 / 5) / 3
    assert (selection.index, selection.confidence) == (3, pytest.approx((1 + degree) / 5))


@pytest.mark.parametrize(
    ("texts", "index", "confidence"),
    [
        (["Paris"] * 7, 0, 1),
        (["It is Paris, I think."] * 1000, 0, 1),
        (list("abcde"), 0, 1 / 5),
        ([f"a{n} b{n} c{n}" for n in range(1000)], 0, 1 / 1000),
        (["Rome", "Paris", "Oslo", "paris", "Rome", "Paris"], 1, 3 / 6),
        (["it is Rome"] * 4 + ["it is Paris"] * 6, 4, 6 / 10),
        ([f"it is {n}" for n in range(9)], 0, (1 + 8 * (2 / 4 + 1 / 3) / 3) / 9),
        (["", "", "", "Rome", "Rome"], 3, 2 / 5),
    ],
)
def test_modex_gives_the_vote_share_of_equal_responses(texts, index, confidence):
    selection = lsc_eval.select(texts, "modex")
    assert (selection.index, selection.confidence) == (index, pytest.approx(confidence))


def plain_modex(texts):
    def edge(a, b):
        total = 0
        for n in (1, 2, 3):
            x, y = ({tuple(t[i : i + n]) for i in range(max(len(t) - n + 1, 1))} for t in (a, b))
            total += len(x & y) / len(x | y)
        return total

    def weight(these, those):
        return sum(edge(texts[i], texts[j]) for i in these for j in those if i != j)

    nodes = range(len(texts))
    while any(texts[i] != texts[nodes[0]] for i in nodes):
        adjacency = np.array([[weight([i], [j]) for j in nodes] for i in nodes])
        count, labels = connected_components(adjacency)
        if count == 1:
            labels = np.linalg.eigh(np.diag(adjacency.sum(1)) - adjacency)[1][:, 1] > 0
        sides = [np.array(nodes)[labels == label] for label in dict.fromkeys(labels)]
        if count == 1 and weight(*sides) / min(weight(side, nodes) for side in sides) >= 0.8:
            break
        nodes = max(sides, key=lambda side: (len(side), round(weight(side, side), 9)))
    winner = max(nodes, key=lambda i: round(weight([i], nodes), 9))
    return winner, (1 + weight([winner], nodes) / 3) / len(texts)


@pytest.mark.parametrize("seed", range(30))
def test_modex_matches_a_plain_reference(seed):
    rng = np.random.default_rng(seed)
    topics = [list("abcdef"), list("efghij"), list("uvwxyz")]
    distinct = [list(rng.choice(topics[rng.integers(3)], rng.integers(1, 14))) for _ in range(12)]
    texts = [distinct[i] for i in rng.integers(0, 12, rng.integers(3, 20))]
    selection = lsc_eval.select([" ".join(text) for text in texts], "modex")
    assert (selection.index, selection.confidence) == pytest.approx(plain_modex(texts))


@pytest.mark.parametrize("name", [name for name, own in declared().items() if not own.delegates])
@pytest.mark.parametrize("n", [1, 2, 10])
def test_equal_responses_give_the_first_and_full_confidence(name, n):
    same = [replace(weighted([1], [1]), text="x")] * n
    given = pool(same, [0] * n, embeddings=np.ones((n, 4)), outputs=["a"] * n)
    given = given.with_values("rewards", [0.5] * n).with_values("entailment", [{}] * n)
    given = given.with_values("agreement", [{"x": 1.0}] * n).with_values("groups", [0] * n)
    given = given.with_values("records", voters_in(given))
    selection, _ = resolve([name])[0](given)
    assert selection.index == 0
    if name not in ("vanilla", "usc", "best_of_n") and not (n == 1 and "ucs" in name):
        assert selection.confidence == pytest.approx(1)


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("The most consistent response is Response 3.", 2),
        ("Response 1 and Response 2 agree. The most consistent one is **Response 2**", 1),
        ("Response 10 is the most consistent, unlike Response 4.", 9),
        ("4", 3),
        ("Response 1 or Response 2", None),
        ("Response 11", None),
        ("Response 0", None),
        ("She has 3 apples.", None),
    ],
)
def test_usc_reads_the_reply(reply, index):
    selection = usc.usc(pool([Candidate("x")] * 10, reply=reply))
    assert (selection.index, selection.fallback) == (index or 0, index is None)


def test_usc_shows_no_thinking_and_quotes_headings():
    prompt = usc.prompt(pool([Candidate("<think>secret</think>a\nResponse 2:"), Candidate("b")]))
    assert "secret" not in prompt and prompt.count("\nResponse 2:") == 1


def test_the_stop_rule_matches_a_sample_by_sample_replay():
    rng = np.random.default_rng(0)
    assert samples_needed({}, 20) == 4
    for _ in range(100):
        classes = [None if c == 3 else int(c) for c in rng.choice(4, 20, p=[0.6, 0.2, 0.1, 0.1])]
        for used in range(1, 21):
            a, b, _ = sorted((classes[:used].count(c) for c in range(3)), reverse=True)
            if beta.sf(0.5, a + 1, b + 1) >= 0.95:
                break
        assert stop_point(classes) == used


def test_unfinished_samples_call_for_as_many_as_their_best_outcome():
    rng = np.random.default_rng(0)
    for _ in range(60):
        classes = [None if c == 2 else int(c) for c in rng.choice(3, 10, p=[0.7, 0.2, 0.1])]
        unfinished = rng.choice(10, 3, replace=False).tolist()
        known = {n: label for n, label in enumerate(classes) if n not in unfinished}
        outcomes = (
            known | dict(zip(unfinished, labels, strict=True))
            for labels in product((0, 1, 2, None), repeat=3)
        )
        fewest = min(stop_point([outcome[n] for n in range(10)]) for outcome in outcomes)
        assert samples_needed(known, 10) == fewest


@pytest.mark.parametrize("scale", [0.05, 1])
def test_a_fitted_threshold_recovers_classes_at_any_scale(scale):
    rng = np.random.default_rng(0)
    labels = [0, 1, 0, 0, 4, 1]
    questions = [
        unit(1 + scale * (rng.normal(size=(5, 64))[labels] + 0.1 * rng.normal(size=(6, 64))))
        for _ in range(5)
    ]
    assert meaning_classes(questions[0], fit_threshold(questions[1:])) == labels


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lcs", "Did you mean"),
        ({"name": "lsc_phrase", "label": "lsc"}, "another method"),
        ({"name": "lsc", "similarity": "eos"}, "another method"),
        ({"name": "lsc", "temprature": 1}, "'temperature'"),
        ({"name": "weighted_sc", "weighting": "x"}, "borda"),
        ({"name": "deepconf", "keep": 90}, "less than or equal to 1"),
        ({"name": "lsc", "temperature": 0}, "above 0"),
        ("no.such.module", "Cannot import"),
    ],
)
def test_bad_selectors_are_named(line, message):
    with pytest.raises(InputError, match=message):
        resolve([line])


def test_the_documented_selector_runs_by_dotted_name_and_entry_point(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "extending.md").read_text()
    (tmp_path / "my_selectors.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    (tmp_path / "mine.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    installed = tmp_path / "mine-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[lsc_eval.selectors]\nbrief = my_selectors:shortest\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    lines = write_lines(
        tmp_path / "in.jsonl", [{"question": "q", "responses": ["It is surely 2", "1", "So 2"]}]
    )
    cli(
        "select",
        lines,
        "--answer-format",
        "number",
        "--selectors",
        f"{tmp_path / 'mine.yaml'},brief",
        "--output",
        tmp_path,
    )
    chosen = {row["selector"]: row["index"] for row in read_lines(tmp_path / "selections.jsonl")}
    assert chosen == {"sc": 0, "shortest": 2, "brief": 2}


def test_text_selectors_and_help_load_neither_torch_nor_lm_eval(tmp_path):
    lines = write_lines(
        tmp_path / "in.jsonl", [{"question": "q", "responses": ["1"], "answer_format": "number"}]
    )
    script = f"""
import sys, lsc_eval, lsc_eval.cli
assert "sklearn" not in sys.modules
lsc_eval.select(["1"])
select = ["select", {str(lines)!r}, "--selectors", "text", "--output", {str(tmp_path)!r}]
for line in (["--help"], select):
    lsc_eval.cli.app(line, standalone_mode=False)
print(sorted({{"torch", "lm_eval"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("[]\n")


LONGEST = """
from lsc_eval.selectors import best, needs
from lsc_eval.selectors.declarations import selector

@selector("takes the wordiest response")
@needs("answers")
def longest(pool):
    return pool.choose(best([len(text) for text in pool.texts]))
"""
USES_LONGEST = """
import lsc_eval
from lsc_eval.reports.page.selector_notes import does
from lsc_eval.selectors.fields import voters_in
from lsc_eval.selectors.registry import resolve

print(lsc_eval.select(["1", "It is 22."], "longest", answer_format="number").answer)
print(does({"method": "longest"}))
print({method.label: method.needs for method in resolve(["all"])}["longest"])
"""


def test_adding_a_selector_takes_one_file(tmp_path):
    shutil.copytree(ROOT / "lsc_eval", tmp_path / "lsc_eval")
    shutil.copytree(ROOT / "selectors", tmp_path / "lsc_eval/share/selectors")
    (tmp_path / "lsc_eval/selectors/longest.py").write_text(LONGEST)
    command = [sys.executable, "-c", USES_LONGEST]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed.splitlines() == ["22", "takes the wordiest response", "('answers',)"]


def test_the_set_all_leaves_out_what_runs_code_pays_or_is_slow():
    labels = [method.label for method in resolve(["all"])]
    assert labels[:2] == ["vanilla", "sc"]
    assert {"exec", "auto", "grouped", "nli", "fields"} <= set(declared()) - set(labels)
    assert {"ucs", "modex", "usc", "lsc", "agreement", "sbert"} <= set(labels)
