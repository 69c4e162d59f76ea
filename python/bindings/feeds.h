// Arrays by name, as the feeds of a run.

#ifndef PYTHON_BINDINGS_FEEDS_H_
#define PYTHON_BINDINGS_FEEDS_H_

#include <set>
#include <string>
#include <vector>

#include "oarlock/framework/program.h"
#include "python/bindings/arrays.h"

namespace oarlock::python {

// In the order of the inputs. `tensors` are valid only as long as `memory` is.
struct Feeds {
  std::vector<nb::ndarray<nb::ro>> memory;
  std::vector<Tensor> tensors;
};

class FeedReader {
 public:
  explicit FeedReader(std::vector<VarDesc> inputs);

  Feeds Read(const nb::dict& arrays, const nb::dict& lods) const;
  // From now on, Read() gives an empty Tensor() where that input is missing.
  void Excuse(const std::string& input) { excused_.insert(input); }

 private:
  void CheckNames(const nb::dict& given) const;

  std::vector<VarDesc> inputs_;
  nb::list names_;
  nb::set known_names_;
  std::set<std::string> excused_;
};

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_FEEDS_H_
