#ifndef OARLOCK_PASSES_REWRITES_COMPOSITE_PATTERN_H_
#define OARLOCK_PASSES_REWRITES_COMPOSITE_PATTERN_H_

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "oarlock/framework/registry/op_info.h"
#include "oarlock/passes/rewrites/term_matching.h"

namespace oarlock {

// The order of the pass that first looks for patterns. Those before it tidy a
// program, and so are run on the patterns too.
inline constexpr int kFirstRewriteOrder = 215;

struct CompositeMatch {
  // The composite, on the program's variables.
  OpDesc op;
  // The indices of the operators whose work it does.
  std::set<int> replaced;
};

// Finds where a program spells out a composite's definition.
//
// What a definition does may depend on types and attributes, which only a match
// gives. So it is traced twice. A trace on sample types finds candidates by
// their structure, and proposes inputs and attributes. A trace on those must
// then agree with the program exactly.
class CompositePattern {
 public:
  // It is traced with all optional inputs and without, and on halves too, where
  // its casts do not vanish. None if
  // the definition refuses every sample.
  static std::vector<CompositePattern> Of(
      const std::shared_ptr<const OpInfo>& op, Place place);

  // The number of operators that it spans.
  size_t size() const { return sample_->program.main().ops.size(); }

  // A use of the composite that gives `value` as the result that it computes
  // last, if there is one.
  std::optional<CompositeMatch> Match(const Term& value) const;

 private:
  struct Traced {
    explicit Traced(Program traced);

    Program program;
    Terms terms;
    // The result that is computed last.
    const Term* root;
  };

  CompositePattern(std::shared_ptr<const OpInfo> op, Place place,
                   std::vector<const SlotSchema*> slots)
      : op_(std::move(op)), place_(place), slots_(std::move(slots)) {}

  bool TraceSample(DataType floats);
  OpDesc UseOn(const std::vector<VarDesc>& inputs,
               const AttributeMap& attrs) const;
  // Null if the composite refuses these or, with `must_gain`, would be inlined
  // as it was.
  std::shared_ptr<const Traced> Trace(const std::vector<VarDesc>& inputs,
                                      const AttributeMap& attrs,
                                      bool must_gain) const;
  std::vector<AttributeMap> ProposeAttrs(const Pairing& pairing) const;
  std::optional<CompositeMatch> Confirm(const Term& value,
                                        const std::vector<const Term*>& inputs,
                                        const AttributeMap& attrs) const;

  std::shared_ptr<const OpInfo> op_;
  Place place_;
  // The input slots that it fills.
  std::vector<const SlotSchema*> slots_;
  AttributeMap sample_attrs_;
  std::shared_ptr<const Traced> sample_;
};

}  // namespace oarlock

#endif  // OARLOCK_PASSES_REWRITES_COMPOSITE_PATTERN_H_
