// Paddle 3's JSON programs, as plain data.

#ifndef OARLOCK_FORMATS_PIR_OPERATION_H_
#define OARLOCK_FORMATS_PIR_OPERATION_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock::formats::pir {

// 0 stands for an operand that is left out.
using Id = int64_t;

struct Result {
  Id id = 0;
  // One for a tensor, any number for a list, and none for anything else. A
  // dtype that we lack is undefined.
  std::vector<VarDesc> types = {};
  bool is_list = false;
  // A tensor array, whose type is that of an empty one.
  bool is_array = false;
};

struct Operation;

struct Region {
  std::vector<Result> arguments;
  std::vector<Operation> operations;
};

struct Operation {
  enum Dialect : uint8_t { kBuiltin, kOperators, kControlFlow, kOther };

  Dialect dialect = kOther;
  std::string name = {};
  std::vector<Id> operands = {};
  std::vector<Result> results = {};
  AttributeMap attrs = {};
  // Why an attribute could not be read, if one could not.
  std::string unreadable = {};
  std::vector<Region> regions = {};
};

// Throws for what is no PIR program, or one of a later version.
Region ParseProgram(std::string_view json);

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_OPERATION_H_
