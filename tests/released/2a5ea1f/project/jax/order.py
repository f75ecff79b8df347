import jax


def _trailing_match(own, wanted):
  extra = len(wanted) - len(own)
  pairs = safe_zip(own, wanted[extra:])
  if extra < 0:
    raise ValueError("too few dimensions")
  return pairs


def _adopt(layout):
  if layout.rank > 4:
    raise ValueError("the layout has too many dimensions")
  assert layout.padding is None
  assert layout.owner is not None
  return layout


@export
def describe(bins: int) -> str:
  return "%s bins" % bins
