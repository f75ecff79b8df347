import jax
import jax.numpy as jnp


@export
def window_count(x: Array, width: int) -> int:
  return x.size // width


@export
def masked(x: Array, mask: Array | None = None) -> Array:
  return x * mask.astype(x.dtype)


@export
def last_two(x: Array) -> int:
  rows, columns = x.shape
  return x.shape[1] + rows


@export
def half_length(x: Array, axis: int) -> int:
  axis = canonicalize_axis(axis, x.ndim)
  return x.shape[axis] // 2


def square_side(a, mesh):
  if mesh is None:
    return ValueError("a mesh is required")
  if a.ndim != 2:
    raise ValueError("expected a matrix, got {a.shape}")
  return a.shape[0]


def rescale(x: Array, mode: str = "max") -> Array:
  return x / (x.sum() if mode == "sum" else x.max())


def rescale_strictly(x: Array, mode: str = "max") -> Array:
  if mode == "sum":
    return x / x.sum()
  elif mode == "max":
    return x / x.max()
  else:
    raise ValueError(f"unknown mode {mode}")


def centre(x, around=None):
  rows = x.reshape(x.shape[0], -1)
  return rows - (rows.mean() if around == "mean" else 0)


def kept_sizes(shape, kept_dimensions):
  sizes = []
  for axis in kept_dimensions:
    sizes.append(shape[axis])
  return sizes


def pad_rows(x, side):
  return x.shape[0] + (1 if side == "left" else 2)


def padded(x, side):
  if side not in ("left", "right"):
    raise ValueError(f"unknown side {side}")
  return pad_rows(x, side)
