// Which of a program's values are in the same memory.

#ifndef OARLOCK_FORMATS_PIR_ALIASES_H_
#define OARLOCK_FORMATS_PIR_ALIASES_H_

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/formats/pir/operation.h"

namespace oarlock::formats::pir {

// The operand that an in-place operator overwrites.
std::optional<Id> Overwritten(const Operation& op);

// Whether an in-place operator changes only the shape, which is each value's
// own, and leaves the memory as it is.
bool OnlyReshapes(const Operation& op);

class Aliases {
 public:
  explicit Aliases(const Region& main) { Add(main); }

  // The result of an in-place operator is another id for its operand. So are
  // the ids under which control flow passes on a value whose memory is shared.
  Id Original(Id id) const;
  // The originals that see a write to `id`: the value whose memory it is, and
  // then what detach() has made of that.
  std::vector<Id> Sharers(Id id) const;

 private:
  void Add(const Region& region);
  Id Owner(Id id) const;

  absl::flat_hash_map<Id, Id> originals_;
  absl::flat_hash_map<Id, Id> owners_;
  absl::flat_hash_map<Id, std::vector<Id>> detached_;
};

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_ALIASES_H_
