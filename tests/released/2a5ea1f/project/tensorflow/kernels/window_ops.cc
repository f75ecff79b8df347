#include "tensorflow/core/framework/op_kernel.h"

class BlurOp : public OpKernel {
  explicit BlurOp(OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ksize", &ksize_));
    OP_REQUIRES(ctx, ksize_.size() == 2, errors::InvalidArgument("two sizes"));
  }
  void Compute(OpKernelContext* ctx) override { Blur(ctx, ksize_); }
  std::vector<int32> ksize_;
};

class SharpenOp : public OpKernel {
  explicit SharpenOp(OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ksize", &ksize_));
    OP_REQUIRES(ctx, ksize_.size() == 2, errors::InvalidArgument("two sizes"));
  }
  void Compute(OpKernelContext* ctx) override {
    OP_REQUIRES(ctx, ksize_[0] > 0 && ksize_[1] > 0, errors::InvalidArgument("empty window"));
  }
  std::vector<int32> ksize_;
};

class CanvasOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor& extent = ctx->input(0);
    TensorShape canvas(extent.flat<int64_t>());
    Paint(canvas);
  }
};

class GridOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const auto grid_dims = ctx->input(0).flat<int64_t>();
    for (int i = 0; i < grid_dims.size(); ++i) {
      OP_REQUIRES(ctx, grid_dims(i) != 0, errors::InvalidArgument("zero"));
    }
  }
};

template <typename T>
class DecayOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    core::RefCountPtr<Var> variable;
    OP_REQUIRES_OK(ctx, LookupResource(ctx, HandleFromInput(ctx, 0), &variable));
    Tensor weights = *variable->tensor();
    Decay(weights.flat<T>());
  }
};
