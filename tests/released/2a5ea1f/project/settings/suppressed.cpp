#include <ATen/ATen.h>

int64_t above(const at::Tensor& self, int64_t parts) {
  // tensorguard: ignore[zero-divisor] on the line above
  return self.numel() / parts;
}

int64_t beside(const at::Tensor& self, int64_t parts) {
  return self.numel() / parts; /* tensorguard: ignore[empty-input, zero-divisor]: on the same line */
}

int64_t every_rule(const at::Tensor& self, int64_t parts) {
  // tensorguard: ignore[assumed-rank, zero-divisor, unbounded-index, empty-input, unguarded-optional, mismatched-sizes, invalid-size, size-overflow, unchecked-count, unchecked-option, unchecked-dtype, unchecked-sibling, unchecked-twin, aborting-check, ineffective-check, misleading-message, redundant-check, removed-check, repeats-fixed-bug, model-review, bad-suppression] every released rule
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  m.def("above", above);
  m.def("beside", beside);
  m.def("every_rule", every_rule);
}
