// Forbids Winograd's method for the convolutions whose last bit matters. It
// would give equal windows different sums, depending on their place in a tile.

#include "oarlock/passes/linear_layers.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

bool KeepDirectSums(Program* program, Place place) {
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    auto conv = LinearLayer::Of(rewriter, op, place);
    if (!conv || conv->is_matmul() || conv->is_transposed() ||
        !sensitive.contains(conv->result()) || AttrOf<int>(op, "groups") != 1 ||
        rewriter.Dims(In(op, "Filter")).Slice(2, 4) != DDim{3, 3}) {
      return;
    }
    conv->Activate();
    conv->op.attrs["sums_directly"] = true;
    rewriter.Replace(&op, std::move(conv->op));
  });
}

REGISTER_PASS(keep_direct_sums, 450, KeepDirectSums);

}  // namespace
}  // namespace oarlock
