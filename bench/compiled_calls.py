"""Makes its share of the calls of `compiled_patches.py`, and notes the outcome of each."""

import contextlib
import functools
import importlib
import itertools
import json
import logging
import os
import sys
import unittest
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SAMPLES = 5
torch: Any = importlib.import_module("torch")
pytree: Any = importlib.import_module("torch.utils._pytree")
INFOS = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db
Call = tuple[Any, Any, Any]
Task = tuple[str, Callable[[], object]]


def copied(values: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), values)


def recorded(operators: list[str]) -> dict[str, list[Call]]:
    """The first calls of each operator that the OpInfos make, forward and backward. Its own OpInfo comes first."""
    calls: dict[str, list[Call]] = {name: [] for name in operators}

    def dispatch(mode: Any, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        own = calls.get(operator.overloadpacket.__name__.rstrip("_"))
        given = copied((args, kwargs or {})) if own is not None and len(own) < SAMPLES else None
        result = operator(*args, **kwargs or {})
        if own is not None and given:
            own.append((operator, *given))
        return result

    base = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    recorder = type("Recorder", (base,), {"__torch_dispatch__": dispatch})
    for info in sorted(INFOS, key=lambda info: info.name.rpartition(".")[2] not in calls):
        torch.manual_seed(0)
        dtype = min(info.supported_dtypes("cpu"), key=lambda it: (it != torch.float32, str(it)), default=torch.float32)
        with contextlib.suppress(Exception):
            needs_gradient = info.supports_autograd and dtype.is_floating_point
            for sample in itertools.islice(info.sample_inputs("cpu", dtype, needs_gradient), 2 * SAMPLES):
                with contextlib.suppress(Exception), recorder():
                    outputs = pytree.tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
                    outputs = [each for each in outputs if getattr(each, "requires_grad", False)]
                    torch.autograd.backward(outputs, [torch.ones_like(each) for each in outputs])
    return {name: own for name, own in calls.items() if own}


def on_tensors(work: Callable[[Any], Any], values: Any) -> tuple[Callable[..., Any], list[Any]]:
    """`work` as a function of the tensors in `values` alone, and those tensors."""
    leaves, shape = pytree.tree_flatten(values)
    places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def call(*tensors: Any) -> Any:
        given = dict(zip(places, tensors))
        return work(pytree.tree_unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)], shape))

    return call, [leaves[at] for at in places]


def agree(calls: list[Call], dynamic: bool) -> None:
    operators = [operator for operator, *_ in calls]
    values = [(args, kwargs) for _, args, kwargs in calls]
    call, tensors = on_tensors(lambda own: [it(*args, **kwargs) for it, (args, kwargs) in zip(operators, own)], values)
    graph = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx(call)(*copied(tensors))
    torch._dynamo.reset()
    results = [it(*copied(tensors)) for it in (call, torch.compile(graph, fullgraph=True, dynamic=dynamic))]
    if torch.Tag.nondeterministic_seeded in operators[0].tags:
        results = pytree.tree_map_only(torch.Tensor, torch.zeros_like, results)
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4, equal_nan=True)


def trace(info: Any, dtype: Any) -> None:
    torch.manual_seed(0)
    sample = next(iter(info.sample_inputs("cpu", dtype)))
    call, tensors = on_tensors(lambda own: info(own[0], *own[1], **own[2]), (sample.input, sample.args, sample.kwargs))
    table = importlib.import_module("torch._inductor.decomposition").select_decomp_table()
    importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx(call, table, "fake")(*tensors)


def run_test(code: str) -> None:
    namespace: dict[str, Any] = {"__name__": "reproducer"}
    exec(code, namespace)  # noqa: S102
    (case,) = (it for it in namespace.values() if isinstance(it, type) and issubclass(it, unittest.TestCase))
    (name,) = unittest.defaultTestLoader.getTestCaseNames(case)
    torch._dynamo.reset()
    case(name).debug()


def tasks(request: dict[str, Any]) -> Iterator[Task]:
    for name, code in request["tests"].items():
        yield f"test {name}", functools.partial(run_test, code)
    for kind, (name, calls) in itertools.product(["static", "dynamic"], recorded(request["operators"]).items()):
        yield f"{kind} {name}", functools.partial(agree, calls, kind == "dynamic")
    for info in INFOS:
        for dtype in sorted(info.supported_dtypes("cpu"), key=str):
            yield f"trace {info.full_name} {dtype}", functools.partial(trace, info, dtype)


def main() -> None:
    request = json.load(sys.stdin)
    warnings.simplefilter("ignore")
    logging.disable()
    os.environ.setdefault("CONDA_PREFIX", sys.prefix)
    config: Any = importlib.import_module("torch._inductor.config")
    config.compile_threads, config.cpp.vec_isa_ok = 1, False
    wanted = [task for task in tasks(request) if request["only"] is None or task[0] in request["only"]]
    number, shares = request["share"]
    outcomes = {}
    for name, work in wanted[number::shares]:
        try:
            work()
            outcomes[name] = "passed"
        except Exception as error:  # noqa: BLE001
            outcomes[name] = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    Path(request["answer"]).write_text(json.dumps(outcomes))


if __name__ == "__main__":
    main()
