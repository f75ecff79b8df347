#include <ATen/ATen.h>

namespace {

// Reported at the stub's caller, whose check serves every backend.
void deal_kernel(const Tensor& cards, int64_t hands) {
  const int64_t each = cards.numel() / hands;
}

} // namespace

REGISTER_DISPATCH(deal_stub, &deal_kernel);
