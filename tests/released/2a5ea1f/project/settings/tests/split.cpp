#include <ATen/ATen.h>

int64_t among_tests(const at::Tensor& self, int64_t parts) {
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  m.def("among_tests", among_tests);
}
