#include "tensorflow/core/framework/op_kernel.h"

class EachScalarOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    for (int i = 0; i < ctx->num_inputs(); ++i) {
      OP_REQUIRES(ctx, ctx->input(i).dims() == 0, errors::InvalidArgument("scalars only"));
    }
    Use(ctx->input(1).scalar<int32>()());
  }
};

class ByNameOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor* rates;
    OP_REQUIRES_OK(ctx, ctx->input("rates", &rates));
    OP_REQUIRES(ctx, rates->dims() == 1, errors::InvalidArgument("rates"));
    Use(ctx->input(1).vec<float>());
  }
};

class ValidatedElsewhereOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, ValidateEverything(ctx));
    Use(ctx->input(2).scalar<int32>()());
  }
};

class ReleaseOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override { Use(ctx->input(0).flat<ResourceHandle>()(0)); }
};

class TallyOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const auto marks = ctx->input(0).flat<int32>();
    auto tallies = ctx->input(1).flat<int32>();
    const bool are_natural = Evaluate((marks >= 0).all());
    OP_REQUIRES(ctx, are_natural, errors::InvalidArgument("negative mark"));
    for (int i = 0; i < marks.size(); ++i) {
      if (marks(i) < tallies.size()) tallies(marks(i)) += 1;
    }
  }
};

class ShiftedOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    int64_t rows = LastId();
    rows++;
    OP_REQUIRES(ctx, rows > 0, errors::InvalidArgument("ids must be >= 0"));
  }
};

template <typename T>
class SigmoidOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    if (ctx->input(0).NumElements() == 0) return;
    const T rise = std::exp(ctx->input(0).flat<T>()(0));
    Use((rise - rise) / (rise + rise));
  }
};

class RetiredOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override { Use(ctx->input(0).scalar<int32>()()); }
};
REGISTER_KERNEL_BUILDER(Name("Retired").Device(DEVICE_CPU), RetiredOp);

class FusedOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override {
    const Tensor& scale = ctx->input(0);
    Use(scale.scalar<float>()());
  }
};
REGISTER_KERNEL_BUILDER(Name("_Fused").Device(DEVICE_CPU), FusedOp);
