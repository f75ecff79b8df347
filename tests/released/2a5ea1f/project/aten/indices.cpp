#include <ATen/ATen.h>

// The shape of the paper's Figure 1: of two indices, only one is bounded.
int64_t extent_between(int first, int last, IntArrayRef extents) {
  TORCH_CHECK((unsigned)last < extents.size());
  int64_t product = 1;
  if (first < last) {
    for (int i = first + 1; i < last; ++i) {
      product *= extents[i];
    }
  } else {
    for (int i = last + 1; i < first; ++i) {
      product *= extents[i];
    }
  }
  return product;
}

int64_t extent_between_checked(int first, int last, IntArrayRef extents) {
  TORCH_CHECK((unsigned)last < extents.size() && (unsigned)first < extents.size());
  int64_t product = 1;
  for (int i = last + 1; i < first; ++i) {
    product *= extents[i];
  }
  return product;
}

int64_t length_of(const Tensor& self, int64_t axis) {
  return self.sizes()[axis];
}

int64_t length_of_upper(const Tensor& self, int64_t axis) {
  TORCH_CHECK(axis < self.dim(), "no such axis");
  return self.sizes()[axis];
}

int64_t length_of_off_by_one(const Tensor& self, int64_t axis) {
  TORCH_CHECK(0 <= axis && axis <= self.dim(), "no such axis");
  return self.sizes()[axis];
}

int64_t length_of_wrapped(const Tensor& self, int64_t axis) {
  TORCH_CHECK(self.dim() > 0);
  return self.sizes()[maybe_wrap_dim(axis, self.dim())] + self.size(axis);
}

TORCH_LIBRARY(demo, m) {
  m.def("a", length_of);
  m.def("b", length_of_upper);
  m.def("c", length_of_off_by_one);
  m.def("d", length_of_wrapped);
}

int64_t steps_of(const Tensor& self, int64_t stride) {
  TORCH_CHECK(stride > 0);
  const int narrow = stride;
  return self.numel() / narrow;
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  m.def("steps_of", steps_of);
}
