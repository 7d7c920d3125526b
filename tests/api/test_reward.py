import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, local

import pytest
from PIL import Image

from lsc_eval import InputError, select, vote_reward


def said(text, **rest):
    return {"role": "assistant", "content": text, **rest}


def test_the_majority_gets_one_and_a_completion_without_an_answer_none():
    logged = {}
    rewards = vote_reward("number")(
        prompts=["a"] * 4 + ["b"] * 4 + ["c"] * 2,
        completions=["7", "It is 1,250.", "1250", "", "Who knows.", "Hm.", "3", "Well.", "", "No."],
        completion_ids=[[0]] * 10,
        trainer_state=None,
        log_metric=logged.__setitem__,
    )
    assert rewards == [0, 1, 1, 0, 0, 0, 1, 0, 0, 0]
    assert logged == {"vote_reward/without_answer": 0.6}


def test_equal_expressions_vote_together_and_a_tie_goes_to_the_first():
    reward = pickle.loads(pickle.dumps(vote_reward(answer_format="math")))
    texts = [r"\boxed{2}", r"\boxed{\frac12}", r"\boxed{0.5}", r"\boxed{4}", r"\boxed{5}"]
    assert reward(list("aaabb"), texts) == [0, 1, 1, 1, 0]
    assert reward.__name__ == "vote_reward"


def test_a_prompt_that_comes_twice():
    texts = ["1", "1", "2", "3", "2", "2"]
    assert vote_reward("number")(["a"] * 6, texts) == [0, 0, 1, 0, 1, 1]
    assert vote_reward("number", num_generations=3)(["a"] * 6, texts) == [1, 1, 0, 0, 1, 1]
    assert vote_reward("number")(list("aabbaa"), texts) == [1, 1, 1, 0, 1, 1]
    # The trainer may draw fewer when it evaluates.
    assert vote_reward("number", num_generations=3)(list("aabbcc"), texts) == [1, 1, 1, 0, 1, 1]


def test_one_text_about_two_images_is_two_prompts():
    images = [Image.new("L", (2, 2), shade) for shade in (0, 0, 0, 9, 9, 9)]
    rewards = vote_reward("number")(["Count."] * 6, list("111221"), image=images)
    assert rewards == [1, 1, 1, 1, 1, 0]


def test_in_a_conversation_the_last_reply_counts():
    call = {"type": "function", "function": {"name": "add", "arguments": {"a": 9}}}
    called = [said("Perhaps 9.", tool_calls=[call]), {"role": "tool", "content": "9"}]
    completions = [
        [said("9")],
        [*called, said("It is 4.")],
        [said("4", reasoning_content="9, or 9?")],
        [said("", reasoning_content="So 9")],
        [said(None)],
    ]
    prompts = [[{"role": "user", "content": "2 + 2?"}] for _ in completions]
    assert vote_reward("number")(prompts, completions) == [0, 1, 1, 0, 0]


def test_json_is_compared_as_values():
    texts = ['{"a": 2}', '{"a": 1, "b": 2}', '{"b": 2, "a": 1}', "{"]
    assert vote_reward("json")(["a"] * 4, texts) == [0, 1, 1, 0]


def test_prose_gets_its_share_of_agreement():
    texts = ["Cats purr when content.", "Cats purr when content.", "Rain falls in May.", ""]
    rewards = vote_reward()(["Why?"] * 4 + ["How?"] * 2, [*texts, "", "<think>So"])
    assert rewards[:3] == pytest.approx(select(texts, "agreement", question="Why?").scores[:3])
    assert rewards[0] >= 0.5 > rewards[2] >= 0.25
    assert rewards[3:] == [0, 0, 0]


class Ranks:
    """torch.distributed, with a thread for each process."""

    def __init__(self, size):
        self.own, self.values, self.barrier = local(), [None] * size, Barrier(size, timeout=20)
        self.is_available = self.is_initialized = lambda: True
        self.get_world_size, self.get_rank = lambda: size, lambda: self.own.rank

    def all_gather_object(self, values, own):
        self.values[self.own.rank] = pickle.dumps(own)
        self.barrier.wait()
        values[:] = map(pickle.loads, self.values)
        self.barrier.wait()


@pytest.mark.parametrize("size", [2, 3, 6])
def test_a_group_that_lies_across_processes_votes_as_one(monkeypatch, size):
    prompts, texts, each = list("aaabbb"), list("122344"), 6 // size
    monkeypatch.setitem(sys.modules, "torch.distributed", ranks := Ranks(size))

    def process(rank):
        ranks.own.rank, own = rank, slice(rank * each, (rank + 1) * each)
        return vote_reward("number")(prompts[own], texts[own])

    with ThreadPoolExecutor(size) as threads:
        assert sum(threads.map(process, range(size)), []) == [0, 1, 1, 0, 1, 1]


def test_bad_input(caplog):
    for options in ({"answer_format": "maths"}, {"answer_format": "code"}, {"num_generations": 1}):
        with pytest.raises(InputError):
            vote_reward(**options)
    with pytest.raises(InputError, match="one prompt for each"):
        vote_reward("number")(["a"], ["1", "2"])
    with pytest.raises(InputError, match="list of chat messages"):
        vote_reward("number")(["a"], [["1"]])
    vote_reward("number")(["a", "b"], ["1", "2"])
    assert "each votes alone" in caplog.text
