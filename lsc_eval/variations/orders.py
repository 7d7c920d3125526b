"""Cross-order consistency: the same exemplars in other orders."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, permutations

from lsc_eval.core.errors import InputError
from lsc_eval.inputs.items import Item
from lsc_eval.variations.paths import PLAIN, Path, Variation


class Orders(Variation):
    name, titles = "coc", {PLAIN: "order1"}

    def paths(self, item: Item) -> Sequence[Path]:
        numbers = self.options.orders
        orders = list(islice(permutations(self.style.exemplars), max([0, *numbers])))
        if not numbers or min(numbers) < 1 or max(numbers) > len(orders):
            raise InputError(
                f"{len(self.style.exemplars)} exemplars do not have the orders {numbers}, counted "
                "from 1. Add exemplars, or set the option orders."
            )
        styles = {n: replace(self.style, exemplars=orders[n - 1]) for n in numbers}
        return [
            Path(f"order{n}" if n > 1 else PLAIN, style.prompt(item.question.text), style.stop)
            for n, style in styles.items()
        ]
