#include <ATen/ATen.h>

static int64_t lanes_of(const Plan& plan, int64_t width) {
  const int64_t lanes = plan.lanes();
  const int64_t each = width / lanes;
  TORCH_CHECK(lanes > 0, "a plan needs lanes");
  return each;
}

static int64_t first_step(const Plan* plan) {
  const int64_t step = plan->step;
  if (plan == nullptr) {
    return 0;
  }
  return step;
}

// The test is of the value behind the pointer.
static int64_t drain(bool* done) {
  *done = poll();
  if (*done) {
    return 0;
  }
  return 1;
}

static void need_plan(const Plan* plan) {
  TORCH_CHECK(plan != nullptr);
}

static int64_t last_step(const Plan* plan) {
  const int64_t step = plan->step;
  need_plan(plan);
  return step;
}

static void need_flipped(const Tensor& from, const Tensor& to) {
  TORCH_CHECK((from.size(0) == to.size(1)) == (from.size(1) == to.size(0)), "not flipped");
  TORCH_CHECK((from.numel() == 0) == (to.numel() == 0), "both or neither may be empty");
}
