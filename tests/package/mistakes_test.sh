#!/usr/bin/env bash
# usage: mistakes_test.sh COMPILER
# Makes common mistakes in the examples. Each must give one compiler error,
# which says what to write.
source "$(dirname "$0")/common.sh"

compiler=$1

# expect SED_SCRIPT MESSAGE
expect() {
  local errors
  errors=$(sed "$1" "$example" |
    "$compiler" -std=c++20 -fsyntax-only -I "$root" -x c++ - 2>&1 | grep 'error:') || true
  [[ $errors == *"$2"* && $errors != *$'\n'* ]] ||
    fail "after $1, expected one error with '$2', but got: $errors"
}

example=$root/examples/fit_length/fit_length_op.cc
expect '/void Compute/s/ const override//' 'a kernel must define'
expect '/void InferShape/s/ const override//' 'an operator must define'
expect 's/Make() override/make()/' 'a maker must define'
expect 's/class Op : public/class Op :/' 'write `public`'
expect 's/class Kernel : public/class Kernel :/' 'must derive from `public'
expect 's/Op, Maker/Op/' 'derived from OpProtoAndCheckerMaker'
expect 's/REGISTER_OP_KERNELS(.*/REGISTER_OP_CPU_KERNEL(fit_length, Kernel);/' 'Kernel<float>'
expect 's/Attr<oarlock::Scalar>("padding").To<T>()/Attr<T>("padding")/' 'declare a Scalar'

example=$root/examples/embedding/squared_difference_op.cc
expect 's/T y) const/T y)/' 'a public, const operator()'
expect 's/DEVICE T /DEVICE float /' 'returns such a value'
