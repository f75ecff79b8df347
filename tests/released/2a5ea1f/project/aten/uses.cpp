#include <ATen/ATen.h>

#define NEED_IMAGE(t) TORCH_CHECK((t).dim() == 3, #t " must be an image")

int64_t width_of(const Tensor& image) {
  return image.sizes()[2];
}

int64_t width_of_weak(const Tensor& image) {
  TORCH_CHECK(image.dim() >= 2);
  return image.sizes()[2];
}

int64_t width_of_debug(const Tensor& image) {
  TORCH_INTERNAL_ASSERT_DEBUG_ONLY(image.dim() == 3);
  return image.sizes()[2];
}

int64_t width_of_by_macro(const Tensor& image) {
  NEED_IMAGE(image);
  return image.sizes()[2];
}

int64_t width_of_by_unseen_helper(const Tensor& image) {
  check_image(image);
  return image.sizes()[2];
}

int64_t tile_rows_cpu(const Tensor& self, int64_t tiles) {
  return self.size(0) / tiles;
}

int64_t remainder_weak(const Tensor& self, int64_t tiles) {
  TORCH_CHECK(tiles >= 0);
  return self.size(0) % tiles;
}

double ratio(const Tensor& self, int64_t tiles) {
  return static_cast<double>(self.numel()) / tiles;
}

int64_t clamped(const Tensor& self, int64_t tiles) {
  return self.numel() / std::max<int64_t>(tiles, 1);
}

float first_of(const Tensor& levels) {
  return levels.const_data_ptr<float>()[0];
}

float first_or_zero(const Tensor& levels) {
  if (levels.numel() == 0) {
    return 0;
  }
  return levels.const_data_ptr<float>()[0];
}

int64_t area(IntArrayRef window) {
  TORCH_CHECK(!window.empty());
  return window[0] * window[1];
}

Tensor shifted(const Tensor& self, const std::optional<Tensor>& shift) {
  return self + *shift;
}

Tensor affine(const Tensor& self, const std::optional<Tensor>& scale, const std::optional<Tensor>& shift) {
  if (scale.has_value()) {
    return self * *scale + *shift;
  }
  return self;
}

float weighted_sum(const Tensor& values, const Tensor& weights) {
  const float* value = values.const_data_ptr<float>();
  const float* weight = weights.const_data_ptr<float>();
  float sum = 0;
  for (const auto i : c10::irange(values.numel())) {
    sum += value[i] * weight[i];
  }
  return sum;
}

void rescale(const Tensor& scales) {
  use(static_cast<const float*>(scales.data_ptr()));
}

void attend(const Tensor& query, const Tensor& key, const Tensor& value) {
  TORCH_CHECK(query.is_contiguous() && key.is_contiguous());
  const float* values = value.data_ptr<float>();
  run(query.data_ptr<float>(), key.data_ptr<float>(), values);
}

TORCH_LIBRARY(demo, m) {
  bind(width_of, width_of_weak, width_of_debug, width_of_by_macro, width_of_by_unseen_helper, remainder_weak, ratio);
  bind(clamped, first_of, first_or_zero, area, shifted, affine, weighted_sum, rescale, attend);
}

void exchange(Tensor received, const Tensor& sent) {
  transfer(sent.data_ptr(), received.data_ptr(), code_of(sent.scalar_type()));
}

Tensor standardise(
    const Tensor& self,
    const Tensor& mean,
    const Tensor& spread,
    const Tensor& gain) {
  TORCH_CHECK(self.dim() == 2 && mean.dim() == 1 && gain.dim() == 1);
  run(self.data_ptr<float>(), mean.data_ptr<float>(), spread.data_ptr<float>(), gain.data_ptr<float>());
}

int64_t volume(const Tensor& image) {
  const int64_t depth = image.sizes()[0];
  const int64_t height = image.sizes()[1];
  return depth * height * image.sizes()[2];
}

bool is_ascending(IntArrayRef steps) {
  for (size_t i = 0; i < steps.size() - 1; ++i) {
    if (steps[i] > steps[i + 1]) return false;
  }
  return true;
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  bind(exchange, standardise, volume, is_ascending);
}
