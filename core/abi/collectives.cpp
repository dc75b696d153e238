// A plugin's collectives. Where the call has no other ranks, each gives a rank its own values.
#include <ATen/ops/constant_pad_nd.h>

#include "abi/boundary.h"
#include "abi/call.h"
#include "abi/host_table.h"

namespace graft::core {
namespace {

/// As a sum in which the other ranks' rows are zeros. Its derivative is then that of the sum.
Tensor gather_rows(const Call& call, const Tensor& rows) {
  if (rows.dim() == 0 || rows.size(0) != call.batch_size) {
    throw Error("all_gather needs a row for each of the ", call.batch_size, " samples, but the tensor is ",
                summary(rows));
  }
  if (!call.sum_over_ranks) return rows.clone();
  std::vector<int64_t> padding(static_cast<size_t>(2 * (rows.dim() - 1)));
  padding.insert(padding.end(),
                 {call.gathered_before, call.gathered_size - call.gathered_before - call.batch_size});
  const bool is_mask = rows.scalar_type() == at::kBool;
  return call.sum_over_ranks(at::constant_pad_nd(is_mask ? rows.to(at::kByte) : rows, padding))
      .to(rows.scalar_type());
}

Tensor reduce_with_grad(const Call& call, const Tensor& tensor, uint32_t reduction) {
  if (reduction > GRAFT_REDUCE_MEAN)
    throw Error("all_reduce_with_grad takes GRAFT_REDUCE_SUM or GRAFT_REDUCE_MEAN");
  if (!call.sum_over_ranks) return tensor.clone();
  const Tensor sum = call.sum_over_ranks(tensor);
  return reduction == GRAFT_REDUCE_MEAN ? sum.div(call.world_size) : sum;
}

}  // namespace

void add_collectives(graft_host& host) {
  host.all_reduce = [](graft_context* context, graft_tensor* tensor, uint32_t reduction) {
    return guarded([&] {
      if (reduction > GRAFT_REDUCE_MAX) throw Error(reduction, " is no GRAFT_REDUCE_* code");
      if (const auto& reduce = call_of(context).on_all_reduce)
        reduce(borrow(tensor, "the tensor"), reduction);
    });
  };
  host.all_gather = [](graft_context* context, graft_tensor* tensor, graft_tensor** gathered,
                       int64_t* first) {
    return guarded([&] {
      *gathered = give(gather_rows(call_of(context), borrow(tensor, "the tensor")));
      if (first != nullptr) *first = call_of(context).gathered_before;
    });
  };
  host.all_reduce_with_grad = [](graft_context* context, graft_tensor* tensor, uint32_t reduction,
                                 graft_tensor** result) {
    return guarded(
        [&] { *result = give(reduce_with_grad(call_of(context), borrow(tensor, "the tensor"), reduction)); });
  };
}

}  // namespace graft::core
