#include <ATen/ATen.h>

int64_t excluded(const at::Tensor& self, int64_t parts) {
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  m.def("excluded", excluded);
}
