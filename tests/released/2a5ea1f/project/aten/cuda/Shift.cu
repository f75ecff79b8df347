#include <ATen/ATen.h>

__global__ void add_kernel(float* sums, const float* terms, int64_t count) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    sums[i] += terms[i];
  }
}

void shift_cuda(const Tensor& self, int64_t steps, int64_t lanes) {
  // The same gap as on the CPU, which is reported there.
  int64_t lane = self.numel() / lanes;
  float* start = self.data_ptr<float>();
  rotate_kernel<<<1, 32>>>(start, steps + lane);
}

void add_all(Tensor& sums, const Tensor& terms) {
  add_kernel<<<64, 256>>>(sums.data_ptr<float>(), terms.data_ptr<float>(), sums.numel());
}

TORCH_LIBRARY_IMPL(demo, CUDA, m) {
  m.impl("shift", shift_cuda);
  m.impl("add_all", add_all);
}
