"""Makes calls of an operator from the valid calls of a related one, such as its forward operator."""

from __future__ import annotations

import functools
import os
import random
import re
from typing import Any

from .operators import Operator
from .starts import plan_for, start
from .values import Arguments, Tensor, is_int, tensors, with_tensors

MAX_RELATIVES = 3
AFFIXES = re.compile(
    r"^_+|native_|slow_|_backward.*|_forward|_with_indices.*|_legit.*|_functional|_ex$|_data$|_+$|^.*\."
    r"|mkldnn_|quantized_|thnn_|foreach_|_copy$|_for_cpu|_impl$|Grad\w*|Backprop\w*|V\d$|^Quantized|^Experimental"
)
GRADIENTS = re.compile(r"^(grads?|gradients|dy|gO|[a-z]*_?backprops?|grad_?(out|y)\w*|out\w*_grad|input_grads?)$")
RESULTS = re.compile(r"^(orig_)?(out(put)?|result|y)s?$")
INPUTS = re.compile(r"^(self|input|x|value|features|images?|orig_input|original_image|tensor|data|src)$")


@functools.cache
def stem(name: str) -> str:
    return AFFIXES.sub("", AFFIXES.sub("", name)).replace("_", "").lower()


def relatives(operator: Operator, by_stem: dict[str, list[Operator]]) -> list[Operator]:
    """Those with the same stem that share the most parameters, of which forward operators come first."""

    def distance(other: Operator) -> tuple[bool, int]:
        is_backward = bool(re.search("backward|Grad|Backprop", other.name))
        return is_backward, len(set(operator.named) ^ set(other.named))

    others = [each for each in by_stem.get(stem(operator.name), []) if each is not operator]
    return sorted((each for each in others if not any(it.is_out for it in each.parameters)), key=distance)[
        :MAX_RELATIVES
    ]


def inputs_of(operator: Operator) -> list[tuple[str, str, bool]]:
    return [(each.name, each.kind, each.is_list) for each in operator.parameters if not each.is_out]


def without_outputs(operator: Operator, by_stem: dict[str, list[Operator]]) -> Operator | None:
    """The overload that returns what `operator` writes to `out=`."""
    others = relatives(operator, by_stem) if any(each.is_out for each in operator.parameters) else []
    overloads = (it for it in others if it.callee.rsplit(".", 1)[0] == operator.callee.rsplit(".", 1)[0])
    return next((it for it in overloads if inputs_of(it) == inputs_of(operator)), None)


def namesake(operator: Operator, others: list[Operator]) -> Operator | None:
    """The one with the same parameters whose name begins most like its own, as `pool_max` does for `pool_mean`."""
    first_word = operator.name.split("_")[0]
    alike = [it for it in others if it.name.split("_")[0] == first_word and list(it.named) == list(operator.named)]
    alike = [it for it in alike if inputs_of(it) == inputs_of(operator)]
    return max(alike, key=lambda it: len(os.path.commonprefix([it.name, operator.name])), default=None)


def converted(value: Any, guess: Any, is_list: bool) -> Any:
    """`value` in the type of `guess`, or else `guess`."""
    if isinstance(value, Tensor) and (
        is_list and not tensors(guess) or tensors(guess) and tensors(guess)[0].is_integer
    ):
        value = value if value.is_integral and not is_list else list(value.shape)
    if isinstance(guess, Tensor) and isinstance(value, list) and all(map(is_int, value)):
        return guess._replace(shape=(len(value),), elements=tuple(value))
    if isinstance(guess, Tensor) and isinstance(value, Tensor):
        return value._replace(dtype=guess.dtype) if guess.dtype.startswith("q") else value
    value = [value] if is_list and not isinstance(value, list) and value is not None else value
    return value if guess is None or bool(tensors(value)) == bool(tensors(guess)) else guess


def borrowed(operator: Operator, form: str, call: Arguments, results: list[Any], rng: random.Random) -> Arguments:
    """Takes what has the same name from `call`. A gradient has the shape of the first result, and other tensors
    take the further results in turn."""
    own = start(operator, plan_for(operator, "", rng, is_first=True), rng)
    first = next(iter(tensors(call)), None)
    outputs = tensors(results)
    further = outputs[1:]
    for each in operator.parameters:
        name, guess = each.name, own[each.name]
        shaped = re.fullmatch(r"(?:orig_)?(\w+?)_(?:sizes?|shape)", name)
        if each.is_out:
            own[name] = Tensor((0,), outputs.pop(0).dtype) if outputs and not each.is_list else guess
        elif name in call and not (GRADIENTS.match(name) and outputs):
            own[name] = converted(call[name], guess, each.is_list)
        elif each.kind == "tensor" and outputs and (GRADIENTS.match(name) or RESULTS.match(name)):
            own[name] = converted(outputs[0], guess, each.is_list)
        elif first and (shaped or INPUTS.match(name)):
            own[name] = converted(call.get(shaped[1], first) if shaped else first, guess, each.is_list)
        elif each.kind == "tensor" and further and not each.is_list:
            own[name] = further.pop(0 if rng.random() < 0.7 else rng.randrange(len(further)))
    return in_form(own, form, rng) if form else own


def in_form(call: Arguments, form: str, rng: random.Random) -> Arguments:
    """The first floating-point tensor gets `form`, and some or all of the others."""
    chance, changed = rng.choice([0, 0.5, 1]), list[Tensor]()

    def change(tensor: Tensor) -> Tensor:
        if tensor.is_integral or changed and rng.random() >= chance:
            return tensor
        changed.append(tensor)
        return tensor._replace(form=form, dtype="float32")

    return dict(with_tensors(call, change))
