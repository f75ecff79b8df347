#include "tensorflow/core/framework/op_kernel.h"

class Ring {
 public:
  explicit Ring(int64_t limit) : limit_(limit) {}

 private:
  int64_t limit_;
};

class RingOp : public UnaryDatasetOpKernel {
  void MakeDataset(OpKernelContext* ctx, DatasetBase* input, DatasetBase** output) override {
    int64_t ring_size;
    OP_REQUIRES_OK(ctx, ParseScalarArgument<int64_t>(ctx, "ring_size", &ring_size));
    *output = new Ring(ring_size);
  }
};

class StretchOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor& copies_tensor = ctx->input(1);
    OP_REQUIRES(ctx, TensorShapeUtils::IsScalar(copies_tensor.shape()), errors::InvalidArgument("copies"));
    const int64_t copies = copies_tensor.scalar<int64_t>()();
    OP_REQUIRES(ctx, copies >= 0, errors::InvalidArgument("copies"));
    TensorShape shape = ctx->input(0).shape();
    shape.AddDim(copies);
    Tensor* out = nullptr;
    ctx->allocate_output(0, shape, &out);
  }
};

class JoinOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    OpInputList parts;
    OP_REQUIRES_OK(ctx, ctx->input_list("parts", &parts));
    for (int i = 0; i < parts.size(); ++i) {
      OP_REQUIRES(ctx, TensorShapeUtils::IsVector(parts[i].shape()), errors::InvalidArgument("parts"));
    }
    for (int i = 0; i < parts.size(); ++i) {
      Append(parts[i].vec<float>());
    }
  }
};

class DerivedOp : public BaseOutOfSight {
  void Compute(OpKernelContext* ctx) override {
    BaseOutOfSight::Begin(ctx);
    if (!ctx->status().ok()) return;
    Append(ctx->input(0).vec<float>());
  }
};

static void RequireMatrix(OpKernelContext* ctx, const Tensor& grid) {
  OP_REQUIRES(ctx, grid.dims() == 2, errors::InvalidArgument("grid"));
}

class HastyOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor& grid = ctx->input(0);
    RequireMatrix(ctx, grid);
    Append(grid.matrix<float>());
  }
};

class CarefulOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor& grid = ctx->input(0);
    RequireMatrix(ctx, grid);
    if (!ctx->status().ok()) return;
    Append(grid.matrix<float>());
  }
};

// Another operator's longer `steps` must not make this one look unreachable.
Status SlideShape(InferenceContext* c) {
  std::vector<int32> steps;
  TF_RETURN_IF_ERROR(c->GetAttr("steps", &steps));
  if (steps.size() != 2) {
    return errors::InvalidArgument("two steps are needed");
  }
  const int64_t windows = 64 / steps[0];
  return OkStatus();
}

// A subclass chooses `slots`, not the user.
class WheelOp : public OpKernel {
  WheelOp(OpKernelConstruction* ctx, int slots) : OpKernel(ctx), start_(360 / slots) {}
  void Compute(OpKernelContext* ctx) override {}
};
