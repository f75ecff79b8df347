#include <ATen/ATen.h>

int64_t not_within_only(const at::Tensor& self, int64_t parts) {
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  m.def("not_within_only", not_within_only);
}
