# The operators that users can call.

- func: extent_between(int first, int last, int[] extents) -> int

- func: extent_between_checked(int first, int last, int[] extents) -> int

- func: tile_rows(Tensor self, int tiles) -> Tensor
  dispatch:
    CPU: tile_rows_cpu
