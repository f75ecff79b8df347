#include <ATen/ATen.h>

#define NEED_SHAPE(t, ...) TORCH_CHECK(t.sizes() == at::IntArrayRef({__VA_ARGS__}), "wrong shape")

Tensor halve(const Tensor& input, std::optional<Tensor> into) {
  Tensor result = into.has_value() ? *into : at::empty({input.numel()}, input.options().dtype(at::kHalf));
  launch_halve(result.data_ptr(), input.numel());
  return result;
}

void gather_all(TensorList parts, void** table) {
  const auto& lead = parts[0];
  for (const auto i : c10::irange(parts.size())) {
    const auto& part = parts[i];
    TORCH_CHECK(part.dim() == lead.dim() && part.numel() == lead.numel(), "parts differ");
    table[i] = part.data_ptr();
  }
  launch_gather(table, lead.scalar_type());
}

void blend(const Tensor& front, const Tensor& back) {
  TORCH_CHECK(front.dim() == back.dim(), "ranks differ");
  launch_blend(front.data_ptr<float>(), back.data_ptr<float>(), front.numel());
}

void smooth_backward(const Tensor& grad_output, const Tensor& input) {
  TORCH_CHECK(input.dim() == 2, "input must be a matrix");
  launch_smooth(grad_output.data_ptr<float>(), input.size(0), input.size(1));
}

void smooth_backward_checked(const Tensor& grad_output, const Tensor& input) {
  TORCH_CHECK(input.dim() == 2, "input must be a matrix");
  NEED_SHAPE(grad_output, input.size(0), input.size(1));
  launch_smooth(grad_output.data_ptr<float>(), grad_output.sizes()[0], grad_output.sizes()[1]);
}

// The read gives a stale number, and the check then refuses the input.
int64_t depth_then_check(const Tensor& volume) {
  const int64_t depth = volume.sizes()[2];
  TORCH_CHECK(volume.dim() == 3, "expected a volume");
  return depth;
}

// This check may refuse it, or may not.
int64_t depth_then_compare(const Tensor& volume) {
  const int64_t depth = volume.sizes()[2];
  TORCH_CHECK(depth < 8, "too deep");
  return depth;
}

int64_t rank_of_first(c10::List<Tensor> parts, const Tensor& out) {
  return parts[0].dim();
}

void scale_by(const Tensor& rows, const Tensor& columns, const Tensor& factor, const Tensor& steps) {
  TORCH_CHECK(rows.is_contiguous() && columns.is_contiguous(), "expected dense inputs");
  TORCH_CHECK(factor.numel() == 1, "expected one factor");
  const auto* step = static_cast<const int64_t*>(steps.data_ptr());
  TORCH_CHECK(steps.scalar_type() == at::kLong, "expected long steps");
  launch_scale(factor.data_ptr<float>(), step, steps.stride(0));
}

int64_t last_axis(IntArrayRef axes) {
  return axes.back();
}

int64_t widened(const Tensor& input, int64_t axis) {
  TORCH_CHECK(input.dim() > 0, "expected an axis");
  axis = at::maybe_wrap_dim(axis, input.dim());
  DimVector sizes{input.sizes()};
  return sizes[axis];
}

int64_t around(const Tensor& input, int64_t axis) {
  TORCH_CHECK(input.dim() > 0, "expected an axis");
  return input.sizes()[(axis % input.dim() + input.dim()) % input.dim()];
}

TORCH_LIBRARY(omissions, m) {
  m.def("halve", halve);
  m.def("gather_all", gather_all);
  m.def("blend", blend);
  m.def("smooth_backward", smooth_backward);
  m.def("smooth_backward_checked", smooth_backward_checked);
  m.def("depth_then_check", depth_then_check);
  m.def("depth_then_compare", depth_then_compare);
  m.def("rank_of_first", rank_of_first);
  m.def("scale_by", scale_by);
  m.def("last_axis", last_axis);
  m.def("widened", widened);
  m.def("around", around);
}
