import jax


def window_count(length: int, stride: int):
  return length // stride  # tensorguard: ignore[zero-divisor] in Python
