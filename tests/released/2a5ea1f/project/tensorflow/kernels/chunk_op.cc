#include "tensorflow/core/framework/op_kernel.h"

class ChunkOp : public OpKernel {
 public:
  explicit ChunkOp(OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("chunks", &chunks_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("count", &count_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("stride", &stride_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("window", &window_));
    OP_REQUIRES(ctx, window_ > 0, errors::InvalidArgument("window"));
  }

  void Compute(OpKernelContext* ctx) override {
    const Tensor& values = ctx->input(0);
    const int64_t rows = values.dim_size(1);
    Use(rows / chunks_ + rows / window_ + rows / count_);
    const int64_t steps = rows / stride_;

    const Tensor& bins_tensor = ctx->input(1);
    const int32 bins = bins_tensor.scalar<int32>()();
    TensorShape shape;
    shape.AddDim(bins);

    const Tensor& axis = ctx->input(2);
    OP_REQUIRES(ctx, TensorShapeUtils::IsVector(axis.shape()), errors::InvalidArgument("axis"));
    const int32 first = axis.vec<int32>()(0);

    const Tensor& mask = ctx->input(3);
    CHECK_EQ(mask.dims(), 2);
  }

 private:
  int chunks_;
  int count_;
  int stride_;
  int window_;
};

REGISTER_KERNEL_BUILDER(Name("Chunk").Device(DEVICE_CPU), ChunkOp);
