#include "oarlock/operators/composite.h"

namespace {

using oarlock::Apply;
using oarlock::Expr;

Expr SpeltOutMish(const Expr& x) {
  return x * Apply("tanh", Apply("softplus", x));
}
Expr Mish(const Expr& x) { return Apply("mish", x); }

REGISTER_REWRITE(use_mish, SpeltOutMish, Mish);

}  // namespace
