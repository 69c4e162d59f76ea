// The part of Paddle's program format that inference needs, as messages for
// protobuf.h. Only the numbers are Paddle's.

#ifndef OARLOCK_FORMATS_PADDLE_MESSAGES_H_
#define OARLOCK_FORMATS_PADDLE_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace oarlock::formats::wire {

struct Number {
  enum Type : int { kNone = 0, kBool = 1, kLong = 2, kDouble = 3 };

  static void Fields(auto& number, auto field) {
    field(1, number.type);
    field(2, number.bool_value);
    field(3, number.long_value);
    field(4, number.double_value);
  }

  Type type = kNone;
  bool bool_value = false;
  int64_t long_value = 0;
  double double_value = 0;
};

struct Attr {
  // Says which member holds the value.
  enum Type : int {
    kInt = 0,
    kFloat = 1,
    kString = 2,
    kInts = 3,
    kFloats = 4,
    kStrings = 5,
    kBool = 6,
    kBools = 7,
    kBlock = 8,
    kLong = 9,
    kLongs = 11,
    kDoubles = 12,
    kVar = 13,
    kVars = 14,
    kDouble = 15,
    kNumber = 16,
    kNumbers = 17,
  };

  static void Fields(auto& attr, auto field) {
    field(1, attr.name);
    field(2, attr.type);
    field(3, attr.int_value);
    field(4, attr.float_value);
    field(5, attr.string_value);
    field(6, attr.ints);
    field(7, attr.floats);
    field(8, attr.strings);
    field(10, attr.bool_value);
    field(11, attr.bools);
    field(12, attr.block);
    field(13, attr.long_value);
    field(15, attr.longs);
    field(16, attr.doubles);
    // One variable, or a list.
    field(17, attr.vars);
    field(18, attr.vars);
    field(19, attr.double_value);
    field(20, attr.number);
    field(21, attr.numbers);
  }

  std::string name = {};
  Type type = kInt;
  std::optional<bool> bool_value = {};
  std::optional<int> int_value = {};
  std::optional<int> block = {};
  std::optional<int64_t> long_value = {};
  std::optional<float> float_value = {};
  std::optional<double> double_value = {};
  std::optional<Number> number = {};
  std::optional<std::string> string_value = {};
  std::vector<bool> bools = {};
  std::vector<int> ints = {};
  std::vector<int64_t> longs = {};
  std::vector<float> floats = {};
  std::vector<double> doubles = {};
  std::vector<Number> numbers = {};
  std::vector<std::string> strings = {};
  std::vector<std::string> vars = {};
};

struct Slot {
  static void Fields(auto& slot, auto field) {
    field(1, slot.name);
    field(2, slot.vars);
  }

  std::string name;
  std::vector<std::string> vars;
};

struct Op {
  static void Fields(auto& op, auto field) {
    field(1, op.inputs);
    field(2, op.outputs);
    field(3, op.type);
    field(4, op.attrs);
  }

  std::string type = {};
  std::vector<Slot> inputs = {};
  std::vector<Slot> outputs = {};
  std::vector<Attr> attrs = {};
};

struct TensorType {
  static void Fields(auto& type, auto field) {
    field(1, type.dtype);
    field(2, type.dims);
  }

  int dtype = -1;
  std::vector<int64_t> dims = {};
};

struct DenseType {
  static void Fields(auto& type, auto field) {
    field(1, type.tensor);
    field(2, type.lod_level);
  }

  TensorType tensor = {};
  int lod_level = 0;
};

struct VarType {
  enum Kind : int {
    kDense = 7,
    kFeedHolder = 9,
    kFetchHolder = 10,
    kArray = 13,
    kReader = 15,
    kRaw = 17,
  };

  static void Fields(auto& type, auto field) {
    field(1, type.kind);
    field(3, type.dense);
  }

  Kind kind = kDense;
  std::optional<DenseType> dense = {};
};

struct Note {
  static void Fields(auto& note, auto field) {
    field(1, note.name);
    field(2, note.type);
    field(4, note.text);
  }

  std::string name = {};
  std::string text = {};
  Attr::Type type = Attr::kString;
};

struct Var {
  static void Fields(auto& var, auto field) {
    field(1, var.name);
    field(2, var.type);
    field(3, var.persistable);
    field(6, var.stop_gradient);
    field(7, var.notes);
  }

  std::string name = {};
  VarType type = {};
  bool persistable = false;
  std::optional<bool> stop_gradient = {};
  std::vector<Note> notes = {};
};

struct Block {
  static void Fields(auto& block, auto field) {
    field(1, block.index);
    field(2, block.parent);
    field(3, block.vars);
    field(4, block.ops);
  }

  int index = 0;
  std::optional<int> parent = {};
  std::vector<Var> vars = {};
  std::vector<Op> ops = {};
};

struct Version {
  static void Fields(auto& version, auto field) { field(1, version.number); }

  int64_t number = 0;
};

struct OpVersion {
  static void Fields(auto& entry, auto field) {
    field(1, entry.op_type);
    field(2, entry.version);
  }

  std::string op_type;
  Version version;
};

struct OpVersions {
  static void Fields(auto& versions, auto field) { field(1, versions.entries); }

  std::vector<OpVersion> entries;
};

struct Program {
  static void Fields(auto& program, auto field) {
    field(1, program.blocks);
    field(4, program.release);
    field(5, program.op_versions);
  }

  std::vector<Block> blocks = {};
  Version release = {};
  OpVersions op_versions = {};
};

// What follows a Program that we have saved with weights. Paddle skips the
// fingerprint. Should it save the program again, with other weights perhaps, it
// may keep that field, but writes it last, where it no longer counts.
struct Seal {
  static void Fields(auto& seal, auto field) {
    field(7001, seal.fingerprint);
    field(4, seal.release);
  }

  std::string fingerprint = {};
  Version release = {};
};

}  // namespace oarlock::formats::wire

#endif  // OARLOCK_FORMATS_PADDLE_MESSAGES_H_
