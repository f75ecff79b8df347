"""Makes random calls of pytorch_scatter that its documentation allows, and counts those that are refused.

Run it with the Python that has the extension, before its patches and after them. The project's own tests have few
shapes, so they can pass although a learnt condition refuses valid calls.
"""

import collections
import random
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch_scatter

SHAPES = 600


def calls(rng: random.Random) -> Iterator[Callable[[], object]]:
    batch, features = ([rng.randint(1, 3) for _ in range(rng.randint(0, 2))] for _ in range(2))
    items, groups, axis = rng.randint(1, 7), rng.randint(1, 7), len(batch)
    source, reduced = torch.randn(*batch, items, *features), torch.randn(*batch, groups, *features)
    index, unsorted = torch.randint(groups, (*batch, items)).sort(-1)[0], torch.randint(groups, (items,))
    offsets = torch.randint(items + 1, (*batch, groups + 1)).sort(-1)[0]
    offsets[..., 0], offsets[..., -1] = 0, items
    reduction = rng.choice(["sum", "mean", "min", "max"])
    out, gathered = (reduced.clone(), source.clone()) if rng.random() < 0.5 else (None, None)
    operator = getattr(torch.ops.torch_scatter, f"scatter_{reduction}")
    yield partial(torch_scatter.scatter, source, unsorted, axis, out, None, reduction)
    yield partial(operator, source, unsorted, axis, out, None)
    yield partial(operator, source, index, axis, None, groups)
    yield partial(operator, source, unsorted[:1], axis, None, groups)
    yield partial(torch_scatter.segment_coo, source, index, out, None, reduction)
    yield partial(torch_scatter.segment_csr, source, offsets, out, reduction)
    yield partial(torch_scatter.gather_coo, reduced, index, gathered)
    yield partial(torch_scatter.gather_csr, reduced, offsets, gathered)


def main() -> None:
    torch.manual_seed(1)
    rng, count = random.Random(1), 0
    refusals: collections.Counter[str] = collections.Counter()
    for call in (call for _ in range(SHAPES) for call in calls(rng)):
        count += 1
        try:
            call()
        except (RuntimeError, IndexError) as error:
            refusals[str(error).split(", but")[0]] += 1
    print(f"{refusals.total()} of {count} calls are refused", *refusals, sep="\n")


if __name__ == "__main__":
    main()
