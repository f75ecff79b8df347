"""Probes the operators of one library, in rounds, on all cores. Each reply is a line of JSON."""

from __future__ import annotations

import base64
import collections
import concurrent.futures
import copy
import functools
import gc
import multiprocessing
import pickle
import random
import signal
import time
import traceback
from collections.abc import Iterator
from typing import Any

from ..calls.executor import Executor, Limits, require_gpu
from ..calls.operators import Operator
from ..calls.relatives import namesake, stem
from ..calls.starts import plan_for, start
from ..calls.values import Arguments, Code, Tensor
from ..libraries.selection import load, select
from ..process import IMPORT_SECONDS, Json, reply, serve
from .examples import collect
from .family import Round
from .trials import Knowledge, Progress

ROUNDS = 2
# With fewer operators than this, a round is run several times at once, so that all cores have work.
LEAST_TASKS = 8
SHARE_OF_EXAMPLES = 0.3

# What the workers inherit when they are forked.
FAMILIES: dict[str, list[Operator]] = collections.defaultdict(list)
KNOWLEDGE = Knowledge(collections.defaultdict(list), {}, {}, False)


@functools.cache
def executor() -> Executor:
    return Executor.of([each for family in FAMILIES.values() for each in family])


def work(task: tuple[str, str, Progress, float]) -> Json | None:
    key, family, progress, deadline = task
    if time.monotonic() > deadline:
        return None
    own = Round(executor(), KNOWLEDGE, progress, random.Random(key))
    fault, recorded = None, []
    try:
        own.probe(FAMILIES[family], deadline)
        recorded = [own.recording.failure(each) for each in own.failures if KNOWLEDGE.records]
    except Exception as error:  # noqa: BLE001
        # A fault of the prober with one operator must not cost the results of all others.
        fault = f"{error!r} in {traceback.extract_tb(error.__traceback__)[-1].name}"
    executor().stop()
    return {
        "kind": "round",
        "key": key,
        "family": family,
        "fault": fault,
        "is_whole": time.monotonic() < deadline,
        "is_reached": any(progress.controls.values()),
        "last_error": progress.last_error.split("\n")[0][:200],
        "failures": [failure.as_json() for failure in own.failures],
        "record": {"calls": own.recording.calls, "failures": recorded} if KNOWLEDGE.records else None,
        "state": base64.b64encode(pickle.dumps(progress)).decode(),
    }


def proposed(operator: Operator, given: Json) -> Arguments:
    """A call that the analysis made. It knows nothing of some arguments, which get a first guess."""

    def value(json: Any, guess: Any) -> Any:
        if isinstance(json, list):
            return [value(item, guess[0] if isinstance(guess, list) and guess else None) for item in json]
        if not isinstance(json, dict):
            return json
        if "code" in json or guess is not None and not isinstance(guess, Tensor):
            return Code(json["code"]) if json.get("code") else guess
        is_form = json["dtype"] in (*operator.library.forms, "resource", "variant")
        form = json["dtype"] if json["dtype"] in operator.library.forms else guess.form if guess else ""
        return Tensor(tuple(json["shape"]), "float32" if is_form else json["dtype"], tuple(json["data"]), form)

    rng = random.Random(0)
    guesses = start(operator, plan_for(operator, "", rng, is_first=True), rng)
    return {name: value(given[name], guess) if name in given else guess for name, guess in guesses.items()}


def lent_examples(operators: list[Operator]) -> dict[str, list[Arguments]]:
    """An operator that no test calls gets those calls of a namesake that it accepts. A condition must keep them."""
    tested, lent = [it for it in operators if it.callee in KNOWLEDGE.examples], {}
    runner = Executor.of(operators)
    for each in operators:
        if each not in tested and (lender := namesake(each, tested)):
            limits, calls = Limits(each.library.seconds * each.cost), KNOWLEDGE.examples[lender.callee]
            lent[each.callee] = [it for it in calls if runner.call(each, [it], limits)[0].outcome == "passed"]
    runner.stop()
    return lent


def merged(states: list[Progress]) -> Progress:
    first = states[0]
    for other in states[1:]:
        first.spent |= other.spent
        first.conditions += [each for each in other.conditions if each not in first.conditions]
        first.controls |= {key: calls for key, calls in other.controls.items() if not first.controls.get(key)}
    return first


def rounds(request: Json, deadline: float) -> Iterator[Json]:
    progress = {family: Progress() for family in FAMILIES}
    order = sorted(FAMILIES)
    # A run that its time cuts short has then seen a fair sample.
    random.Random(request["seed"]).shuffle(order)
    finished, number = request["finished"], 0
    gc.freeze()
    with concurrent.futures.ProcessPoolExecutor(request["jobs"], multiprocessing.get_context("fork")) as pool:
        while time.monotonic() < deadline and (number < ROUNDS or request["seconds"] and not request["stops_early"]):
            copies = range(max(LEAST_TASKS // len(order), 1) if number else 1)
            keys = {f"{request['seed']} {request['library']} {it} {number} {n}": it for it in order for n in copies}
            tasks = [
                (key, it, copy.deepcopy(progress[it]), deadline) for key, it in keys.items() if key not in finished
            ]
            states = {key: finished[key] for key in keys if key in finished}
            for done in filter(None, pool.map(work, tasks)):
                states[done["key"]] = done["state"]
                yield done
            by_family = collections.defaultdict(list)
            for key in filter(states.__contains__, keys):
                by_family[keys[key]].append(pickle.loads(base64.b64decode(states[key])))
            progress |= {family: merged(own) for family, own in by_family.items()}
            number += 1
            # The more an operator takes, the more a further round can find.
            order.sort(key=lambda family: -min(max(len(each.parameters) for each in FAMILIES[family]), 6))


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    library = load(request["library"], request["on_gpu"])
    operators = library.operators(request["imports"])
    chosen, resolved = select(library, operators, request["names"])
    for each in operators:
        KNOWLEDGE.by_stem[stem(each.name)].append(each)
    for each in chosen:
        FAMILIES[each.family].append(each)
    named = {family for families in resolved.values() for family in families}
    left_out = {family: why for family, why in library.left_out.items() if family in named or not request["names"]}
    reply({"kind": "plan", "families": sorted(FAMILIES), "left_out": left_out, "resolved": resolved})
    if not chosen or request["is_dry"]:
        return
    signal.alarm(0)
    if library.on_gpu:
        require_gpu(library)
    seconds = request["seconds"] or float("inf")
    deadline = time.monotonic() + seconds
    related = [other for own in {stem(each.name) for each in chosen} for other in KNOWLEDGE.by_stem[own]]
    until = time.monotonic() + SHARE_OF_EXAMPLES * seconds
    KNOWLEDGE.examples = collect(library, [*dict.fromkeys(chosen + related)], request["tests"], request["jobs"], until)
    if request["imports"]:
        KNOWLEDGE.examples |= lent_examples(chosen)
    for each in chosen:
        calls = request["proposals"].get(each.callee.removesuffix(".default"), [])
        KNOWLEDGE.proposals[each.callee] = [proposed(each, call) for call in calls]
    KNOWLEDGE.compiles, KNOWLEDGE.records = request["compiles"], request["records"]
    library.warm(request["compiles"])
    for done in rounds(request, deadline):
        reply(done)


if __name__ == "__main__":
    serve(answer)
