// Code that looks unchecked and is not. Nothing here may be reported.
#include <ATen/ATen.h>

bool wants_weight_gradient(const Tensor& self, std::array<bool, 2> mask) {
  return mask[1];
}

int64_t rank_of_first(TensorList tensors) {
  return tensors[0].dim();
}

const float* start_of(const Tensor& self) {
  return &self.const_data_ptr<float>()[0];
}

TORCH_META_FUNC(fold_pairs)(const Tensor& self) {
  TORCH_CHECK(self.dim() == 2);
}

TORCH_IMPL_FUNC(fold_pairs_out_cpu)(const Tensor& pairs, const Tensor& folded) {
  run(pairs.sizes()[1], folded.sizes()[0]);
}

// Not an operator: its callers are out of sight, and may check.
int64_t unlisted_helper(const Tensor& self, int64_t parts) {
  return self.numel() / parts;
}

TORCH_LIBRARY(demo, m) {
  bind(wants_weight_gradient, rank_of_first, start_of);
}

int64_t length_along(const Tensor& self, int64_t axis) {
  return self.sizes()[maybe_wrap_dim(axis, self.dim(), /*wrap_scalar=*/false)];
}

int64_t interleaved_channels(const Tensor& self) {
  return self.is_contiguous(at::MemoryFormat::ChannelsLast) ? self.sizes()[1] : 0;
}

int64_t suggested_channels(const Tensor& self) {
  return self.suggest_memory_format() == at::MemoryFormat::ChannelsLast ? self.sizes()[1] : 0;
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  bind(length_along, interleaved_channels, suggested_channels);
}

// Generated code has compared the devices, and the seed is one element.
void mix(const Tensor& left, const Tensor& right, const Tensor& seed) {
  TORCH_CHECK(left.is_cuda() && left.is_contiguous() && right.is_cuda() && right.is_contiguous());
  TORCH_CHECK(seed.numel() == 1);
  run(left.data_ptr<float>(), right.data_ptr<float>(), *seed.data_ptr<int64_t>());
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  bind(mix);
}
