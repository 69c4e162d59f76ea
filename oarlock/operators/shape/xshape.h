// The second output of Paddle's reshaping operators.

#ifndef OARLOCK_OPERATORS_SHAPE_XSHAPE_H_
#define OARLOCK_OPERATORS_SHAPE_XSHAPE_H_

#include "oarlock/framework/op_registry.h"

namespace oarlock {

// Declares what `Maker` does, and XShape.
template <typename Maker>
class WithXShape : public Maker {
 public:
  void Make() override {
    Maker::Make();
    this->AddOutput("XShape", "Empty: its shape is 0, then the shape of X.")
        .OfType("T")
        .NoGradient()
        .AsDispensable();
  }
};

inline void InferXShape(const InferShapeContext& ctx) {
  if (!ctx.HasOutput("XShape")) return;
  DDim dims = {0};
  for (const Dim dim : ctx.GetInputDim("X")) dims.push_back(dim);
  ctx.SetOutputDim("XShape", dims);
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_SHAPE_XSHAPE_H_
