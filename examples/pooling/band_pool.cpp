#include <ATen/ATen.h>
#include <torch/library.h>

namespace bands {

// Averages each run of `width` neighbouring channels of an (N, C) tensor.
at::Tensor band_pool(const at::Tensor& input, int64_t width) {
  TORCH_CHECK(input.dim() == 2, "expected a matrix, but got rank ", input.dim());
  TORCH_CHECK(width > 0, "width must be positive, but got ", width);
  TORCH_CHECK(input.size(1) % width == 0, "width must divide the channels");
  return input.reshape({input.size(0), input.size(1) / width, width}).mean(2);
}

TORCH_LIBRARY(bands, m) {
  m.def("band_pool", band_pool);
}

} // namespace bands
