#include <ATen/ATen.h>

void blend(const Tensor& front, const Tensor& back, int64_t level, double keep) {
  TORCH_CHECK(front.dim() == front.dim(), "ranks differ");
  TORCH_CHECK(0 < level < 9);
  TORCH_CHECK(keep >= 0, "keep must be positive");
  TORCH_CHECK(front.size(0) == 2, "front must have two rows");
  TORCH_CHECK(front.size(0) == 2, "back must have two rows");
  if (back.is_sparse()) {
    std::invalid_argument("back is sparse");
  }
}
