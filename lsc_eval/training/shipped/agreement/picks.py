"""Groups of one model's short picks, from model-written templates.

Samples of one model differ by a word here and there without disagreeing, and wrap a bare name or
number in chatter. The written contrasts teach the opposite, so these keep the balance.
"""

import re
from random import Random

from lsc_eval.training.shipped.splits import Line

SIZE = 7
THINGS = {
    "composer": "Bach|Mozart|Clara Schumann|Igor Stravinsky|Chopin|Claude Debussy",
    "river in Europe": "the Danube|the Rhine|the Loire|the Volga|the Elbe",
    "programming language": "Rust|Python|Haskell|Go|Kotlin|Ruby",
    "name for a cat": "Luna|Milo|Pepper|Whiskers|Oliver|Mochi",
    "vegetable": "carrot|broccoli|spinach|sweet potato|leek|kale",
    "tennis player": "Serena Williams|Roger Federer|Steffi Graf|Rafael Nadal|Naomi Osaka",
    "string instrument": "violin|cello|harp|banjo|double bass",
    "board game": "Chess|Catan|Scrabble|Ticket to Ride|Backgammon",
    "city in Asia": "Kyoto|Hanoi|Seoul|Kuala Lumpur|Mumbai|Taipei",
    "metal": "copper|iron|titanium|zinc|silver",
    "painter": "Frida Kahlo|Claude Monet|Rembrandt|Vincent van Gogh|Hokusai",
    "tree": "oak|birch|maple|willow|Scots pine",
}
RANGES = {"number": (1, 100), "even number": (2, 40), "year": (1900, 2020), "port": (1024, 9999)}
RANGES |= {"room number": (100, 899), "serial number": (10000, 99999), "digit": (0, 9)}
QUESTIONS = "(Name|Pick|Choose|Suggest|Give me) (a|one|any|a random) {thing}{within}."
FRAMES = [
    "{X}(|.|!| 🙂)",
    "(The|My) (|random |chosen |randomly chosen ){thing}{within} is(|:|...) {x}(|.|!)",
    "The (|random ){thing} (I|I've|I have) (picked|chosen|selected|come up with) is(|:) {x}(|.)",
    "(Sure|Okay|Of course)(!|.) (Here's|Here is) (a|one) {thing}{within}: {x}(|.)",
    "(I'll|I will|I'd|Let me) (go with|pick|choose|say|suggest) {x}(.|!)",
    "One (|good |possible |well-known )({thing}|option|example|choice) is {x}.",
    "{X} is (a|one) (|good |fine |popular ){thing}(|, in my view|, for example).",
    "(How|What) about {x}?",
]
CHATTER = [
    " (Let me know|Tell me|Just ask) if you('d like| want| need) (another|a different) one(.|!)",
    " Would you like (another|more|a few more)?",
    " (It's|It is|That's) a (great|classic|solid|common) (choice|pick)(.|!)",
    " There are (many|plenty of) others(, of course| too|).",
]


def _varied(rng: Random, template: str) -> str:
    return re.sub(r"\(([^()]*)\)", lambda found: rng.choice(found[1].split("|")), template)


def picks(rng: Random) -> Line:
    if rng.random() < 0.5:
        thing, within = rng.choice(list(THINGS)), ""
        options = THINGS[thing].split("|")
    else:
        low, high = RANGES[thing := rng.choice(list(RANGES))]
        options = [str(number) for number in rng.sample(range(low, high + 1), 4)]
        within = rng.choice(["", f" between {low} and {high}"])
    labels = rng.choices(rng.sample(options, 4), [6, 3, 1, 1], k=SIZE)
    frames, responses = rng.sample(FRAMES, rng.choice([1, 2, 3, 5])), []
    for label in labels:
        frame = rng.choice(frames) + rng.choice(CHATTER) * (rng.random() < 0.3)
        shown = rng.choice(["{}", "{}", "**{}**"])
        forms = {"x": shown.format(label), "X": shown.format(label[0].upper() + label[1:])}
        said = {"thing": thing, "within": rng.choice(["", within])}
        responses.append(_varied(rng, frame).format(**said, **forms))
    question = _varied(rng, QUESTIONS).format(thing=thing, within=within)
    return {"question": question, "responses": responses, "labels": labels}
