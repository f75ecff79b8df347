#include <ATen/ATen.h>

void shift_cpu(const Tensor& self, int64_t steps, int64_t lanes) {
  TORCH_CHECK(steps >= 0, "steps must not be negative");
  int64_t lane = self.numel() / lanes;
  consume(self.data_ptr<float>(), steps + lane);
}

TORCH_LIBRARY_IMPL(demo, CPU, m) {
  m.impl("shift", shift_cpu);
}
