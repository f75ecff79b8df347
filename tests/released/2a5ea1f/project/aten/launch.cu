#include <ATen/ATen.h>

template <typename T>
__global__ void __launch_bounds__(256) double_kernel(T* __restrict__ data, int64_t count) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > count) return;
  data[i] *= 2;
}

Tensor doubled(const Tensor& self, int64_t block) {
  if (self.numel() == 0) {
    return self;
  }
  AT_DISPATCH_FLOATING_TYPES(self.scalar_type(), "doubled", [&] {
    const int64_t blocks = self.numel() / block + 1;
    double_kernel<scalar_t><<<64, 256, 0, stream>>>(self.data_ptr<scalar_t>(), blocks);
  });
  return self;
}

TORCH_LIBRARY_IMPL(demo, CUDA, m) {
  m.impl("doubled", TORCH_FN(doubled));
}

void clear_rows(Tensor& self) {
  const int64_t rows = self.size(0);
  clear_kernel<<<rows, 256>>>(
      self.data_ptr<float>());
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  m.def("clear_rows", clear_rows);
}

__global__ void relabel_kernel(int* labels, int count, int ignored) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int label = labels[i];
  if (i >= count || label == ignored) {
    return;
  }
  labels[i] = label + 1;
}

__global__ void count_kernel(const Accessor<int64_t> ids, int* hits, int each) {
  const int total = ids.size(0);
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
  if (first >= total) return;
  for (int step = 0; step < each; ++step) {
    atomicAdd(hits, ids[first + step] > 0);
  }
  if (first + each < total) atomicAdd(hits + 1, 1);
}

__global__ void count_within_kernel(const Accessor<int64_t> ids, int* hits, int each) {
  const int total = ids.size(0);
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
  if (first >= total) return;
  for (int step = 0; step < each && first + step < total; ++step) {
    atomicAdd(hits, ids[first + step] > 0);
  }
}
