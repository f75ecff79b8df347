#include <ATen/ATen.h>

DEFINE_DISPATCH(deal_stub);

void deal(const Tensor& self, int64_t hands) {
  deal_stub(kCPU, self, hands);
}

TORCH_LIBRARY_FRAGMENT(demo, m) {
  m.def("deal", deal);
}
