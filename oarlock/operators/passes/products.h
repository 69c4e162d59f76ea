#ifndef OARLOCK_OPERATORS_PASSES_PRODUCTS_H_
#define OARLOCK_OPERATORS_PASSES_PRODUCTS_H_

#include <optional>
#include <string>

#include "oarlock/operators/passes/patterns.h"  // IWYU pragma: export

namespace oarlock {

// A copy of a float32 convolution or of a product with a matrix, for a pass to
// add to. One that a user's kernel runs on a device is none.
class ProductDraft {
 public:
  static std::optional<ProductDraft> Of(const Rewriter& rewriter,
                                        const OpDesc& op, Place place);
  // Of the operator that gives `name`, if one reader is all that needs it.
  static std::optional<ProductDraft> Behind(const Rewriter& rewriter,
                                            const std::string& name,
                                            Place place);

  bool is_matmul() const { return op.outputs.contains("Out"); }
  bool is_transposed() const { return op.attrs.contains("output_padding"); }
  const char* weights_slot() const { return is_matmul() ? "Y" : "Filter"; }
  const std::string& result() const {
    return op.outputs.begin()->second.front();
  }

  bool has_residual() const { return op.inputs.contains("Residual"); }
  bool has_function() const { return op.bodies.contains("function"); }
  // Either kind.
  bool has_activation() const;

  // Gives it the operator that has room for a residual and activations.
  void Activate();
  // Puts it in the place of `absorbed`, whose `output` it now gives.
  void Replace(Rewriter& rewriter, OpDesc* absorbed,
               const std::string& output) &&;

  OpDesc op;
  // Where the channels, or the columns, are in its result.
  int axis;
};

// Whether a convolution mixes the channels of each pixel, and no more.
bool IsPointwise(const Rewriter& rewriter, const ProductDraft& conv);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_PASSES_PRODUCTS_H_
