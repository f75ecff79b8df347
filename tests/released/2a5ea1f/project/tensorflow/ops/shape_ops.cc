#include "tensorflow/core/framework/op.h"

REGISTER_OP("Spread").Input("count: int32").Input("width: int32").SetShapeFn([](InferenceContext* c) {
  ShapeHandle unused;
  TF_RETURN_WITH_CONTEXT_IF_ERROR(c->WithRank(c->input(0), 0, &unused), " for count");
  const Tensor* count = c->input_tensor(0);
  const Tensor* width = c->input_tensor(1);
  if (count == nullptr || width == nullptr) return OkStatus();
  Use(count->scalar<int32>()());
  Use(width->scalar<int32>()());
  return OkStatus();
});
