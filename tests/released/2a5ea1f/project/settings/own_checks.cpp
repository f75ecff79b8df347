#include <ATen/ATen.h>

int64_t by_raising(const at::Tensor& self, int64_t parts) {
  MUST(parts > 0, "parts must be positive");
  return self.numel() / parts;
}

int64_t by_condition(const at::Tensor& self, int64_t parts) {
  MUST_EXCEED(parts, 0);
  return self.numel() / parts;
}

int64_t by_weak_condition(const at::Tensor& self, int64_t parts) {
  MUST_EXCEED(parts, -1);
  return self.numel() / parts;
}

int64_t by_returning(const at::Tensor& self, int64_t parts) {
  OR_RETURN(parts, 0);
  return self.numel() / parts;
}

int64_t by_aborting(const at::Tensor& self, int64_t parts) {
  OR_DIE(parts, 0);
  return self.numel() / parts;
}

int64_t by_debugging(const at::Tensor& self, int64_t parts) {
  HOPE(parts > 0);
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  m.def("by_raising", by_raising);
  m.def("by_condition", by_condition);
  m.def("by_weak_condition", by_weak_condition);
  m.def("by_returning", by_returning);
  m.def("by_aborting", by_aborting);
  m.def("by_debugging", by_debugging);
}
