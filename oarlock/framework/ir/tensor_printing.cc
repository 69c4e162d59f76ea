#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>

#include "oarlock/framework/tensor.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

// Prints nested rows with their columns lined up.
class ElementPrinter {
 public:
  explicit ElementPrinter(const Tensor& tensor)
      : tensor_(tensor), strides_(tensor.strides()) {}

  void Print(std::ostream& out) {
    // The first pass finds the width.
    std::ostringstream discarded;
    PrintAxis(discarded, 0, 0);
    PrintAxis(out, 0, 0);
  }

 private:
  static constexpr int64_t kMostElements = 200;

  std::string ElementText(int64_t offset) const {
    const Scalar value = tensor_.at(offset);
    if (value.dtype() != DataType::kFloat64 ||
        tensor_.dtype() == DataType::kFloat64) {
      return value.ToString();
    }
    return ShortestText(value.To<float>());
  }

  void PrintAxis(std::ostream& out, int axis, int64_t offset) {
    const int rank = tensor_.dims().size();
    if (axis == rank) {
      const std::string text = ElementText(offset);
      width_ = std::max(width_, static_cast<int>(text.size()));
      out << std::setw(width_) << text;
      return;
    }
    const bool is_row = axis + 1 == rank;
    const int64_t size = tensor_.dims()[axis];
    const int64_t edge = axis + 2 >= rank ? 3 : 1;
    const bool is_cut = tensor_.numel() > kMostElements && size > 2 * edge;
    const std::string separator =
        is_row ? ", " : ",\n" + std::string(axis + 1, ' ');
    out << '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) out << separator;
      if (is_cut && i == edge) {
        out << "..." << separator;
        i = size - edge;
      }
      PrintAxis(out, axis + 1, offset + (i * strides_[axis]));
    }
    out << ']';
  }

  const Tensor& tensor_;
  Strides strides_;
  int width_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  out << tensor.dtype() << tensor.dims();
  if (!tensor.IsInitialized()) return out;
  if (IsContainer(tensor.dtype())) {
    for (const Tensor& item : tensor.items()) out << '\n' << item;
    return out;
  }
  if (tensor.numel() == 0) return out << "\n[]";
  const Tensor host =
      tensor.place().is_cpu() ? tensor : tensor.CopyTo(CPUPlace());
  ElementPrinter(host).Print(out << '\n');
  return out;
}

}  // namespace oarlock
