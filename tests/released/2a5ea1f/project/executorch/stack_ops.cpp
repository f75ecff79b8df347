#include <executorch/runtime/kernel/kernel_includes.h>

void rows_per_part(KernelRuntimeContext& context, EValue** stack) {
  auto table = (*stack[0]).toTensor();
  int64_t parts = (*stack[1]).toInt();
  Use(table.numel() / parts);
}
