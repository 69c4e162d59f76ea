// What the rules for attention share.

#ifndef OARLOCK_FORMATS_ONNX_RULES_ATTENTION_H_
#define OARLOCK_FORMATS_ONNX_RULES_ATTENTION_H_

#include <cstdint>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {

// From [batch, length, heads * size] to [batch, heads, length, size], and back.
Expr SplitHeads(const Expr& x, int64_t heads);
Expr JoinHeads(const Expr& x);

// Repeats each head of keys or values for its group of the queries' heads.
Expr ForEachQueryHead(const Expr& x, const Expr& queries);

// The rotary embedding of split heads. It turns the first `rotated` elements of
// each, or all if that is 0.
Expr Rotate(const Expr& x, const Expr& cos, const Expr& sin, int64_t rotated,
            bool is_interleaved);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_RULES_ATTENTION_H_
