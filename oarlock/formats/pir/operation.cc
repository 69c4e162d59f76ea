#include "oarlock/formats/pir/operation.h"

#include <map>

#include "nlohmann/json.hpp"
#include "oarlock/formats/import/unsupported.h"

namespace oarlock::formats::pir {

namespace {

using Json = nlohmann::json;

// Later versions widen attributes and add some, which the rules allow for.
constexpr int kNewestVersion = 4;
constexpr int kDeepestJson = 100;

const Json& ListAt(const Json& object, const char* key) {
  static const auto* const none = new Json(Json::array());
  if (!object.contains(key)) return *none;
  OARLOCK_ENFORCE(object.at(key).is_array(),
                  errors::InvalidArgument("'%s' is no list", key));
  return object.at(key);
}

// Such as "t_f32" for "0.t_f32".
std::string TagOf(const Json& tagged) {
  const auto& tag = tagged.at("#").get_ref<const std::string&>();
  return tag.substr(tag.find('.') + 1);
}

Scalar ReadNumber(const Json& number) {
  if (number.is_boolean()) return number.get<bool>();
  if (number.is_number_unsigned()) return number.get<uint64_t>();
  if (number.is_number_integer()) return number.get<int64_t>();
  return number.get<double>();
}

int64_t ReadInteger(const Json& number) {
  return ReadNumber(number).To<int64_t>();
}

DataType ReadElementType(const Json& type) {
  using enum DataType;
  static const auto* const dtypes =
      new std::map<std::string, DataType>{{"t_bool", kBool},
                                          {"t_i8", kInt8},
                                          {"t_ui8", kUInt8},
                                          {"t_i16", kInt16},
                                          {"t_i32", kInt32},
                                          {"t_i64", kInt64},
                                          {"t_f16", kFloat16},
                                          {"t_bf16", kBFloat16},
                                          {"t_f32", kFloat32},
                                          {"t_f64", kFloat64},
                                          {"t_f8e4m3fn", kFloat8E4M3Fn},
                                          {"t_f8e5m2", kFloat8E5M2}};
  const auto dtype = dtypes->find(TagOf(type));
  return dtype == dtypes->end() ? kUndefined : dtype->second;
}

VarDesc ReadTensorType(const Json& type) {
  if (TagOf(type) != "t_dtensor") return {};
  const Json& fields = type.at("D");
  VarDesc var{.dtype = ReadElementType(fields.at(0))};
  // A reshape's XShape output has one more axis, and may exceed our limit.
  if (fields.at(1).size() > kMaxRank) return var;
  var.dims = {};
  for (const Json& size : fields.at(1)) var.dims.push_back(ReadInteger(size));
  return var;
}

Result ReadResult(const Json& result, const char* id_key) {
  const Json& type = result.at("TT");
  Result read{.id = ReadInteger(result.at(id_key)),
              .is_list = TagOf(type) == "t_vec"};
  if (read.is_list) {
    for (const Json& item : ListAt(type, "D")) {
      read.types.push_back(ReadTensorType(item));
    }
  } else if (TagOf(type) == "t_dtensor") {
    read.types.push_back(ReadTensorType(type));
  } else if (TagOf(type) == "t_dense_tensor_array") {
    read.is_array = true;
    read.types.push_back({.dtype = ArrayOf(DataType::kFloat32), .dims = {0}});
  }
  return read;
}

Attribute ReadAttribute(const Json& tagged);

Attribute ReadList(const Json& items) {
  std::vector<Scalar> numbers;
  std::vector<std::string> texts;
  for (const Json& item : items) {
    const Attribute value =
        item.is_object() ? ReadAttribute(item) : Attribute(ReadNumber(item));
    if (value.TypeName() == "string") {
      texts.push_back(value.Get<std::string>());
    } else {
      numbers.push_back(value.ConvertedLike(Scalar()).Get<Scalar>());
    }
  }
  return texts.empty() ? Attribute(numbers) : Attribute(texts);
}

Attribute ReadAttribute(const Json& tagged) {
  const std::string tag = TagOf(tagged);
  if (tagged.contains("VD")) {
    const std::string special = tagged.at("VD").get<std::string>();
    return Scalar::Parse(special == "NaN"   ? "nan"
                         : special == "INF" ? "inf"
                                            : "-inf");
  }
  const Json& data = tagged.at("D");
  if (tag == "a_array" || tag == "a_intarray") {
    return ReadList(ListAt(tagged, "D"));
  }
  if (tag == "a_scalar") return ReadNumber(data.at(1));
  if (tag == "a_dtype") {
    const std::string name = data.get<std::string>();
    if (name.starts_with("Undefined")) return DataType::kUndefined;
    OARLOCK_ENFORCE(DataTypeFromName(name), Refusal("dtype " + name));
    return *DataTypeFromName(name);
  }
  if (data.is_string()) return data.get<std::string>();
  OARLOCK_ENFORCE(data.is_number() || data.is_boolean(),
                  Refusal("an attribute of type " + tag));
  return ReadNumber(data);
}

Region ReadRegion(const Json& region);

Operation ReadOperation(const Json& saved) {
  const std::string tag = saved.at("#").get<std::string>();
  if (tag == "p") {
    // The flags are persistable, stop_gradient and trainable. The weights file
    // holds only what is persistable.
    const Json& flags = ListAt(saved, "OA");
    const bool is_stored = flags.empty() || flags.at(0) != 0;
    Operation parameter = {
        .dialect = Operation::kBuiltin,
        .name = is_stored ? "parameter" : "unstored_parameter",
        .results = {ReadResult(saved.at("O"), "%")},
        .attrs = {{"name", saved.at("A").at(3).get<std::string>()}}};
    if (flags.size() >= 3 && (flags.at(1) != 0 || flags.at(2) == 0)) {
      parameter.attrs["is_frozen"] = true;
    }
    return parameter;
  }
  Operation op{.name = TagOf(saved)};
  if (tag.starts_with("0.")) op.dialect = Operation::kBuiltin;
  if (tag.starts_with("1.")) op.dialect = Operation::kOperators;
  if (tag.starts_with("2.")) op.dialect = Operation::kControlFlow;
  for (const Json& operand : ListAt(saved, "I")) {
    op.operands.push_back(ReadInteger(operand.at("%")));
  }
  for (const Json& result : ListAt(saved, "O")) {
    op.results.push_back(ReadResult(result, "%"));
  }
  for (const Json& attr : ListAt(saved, "A")) {
    if (TagOf(attr.at("AT")) == "a_place") continue;
    try {
      op.attrs.insert_or_assign(attr.at("N").get<std::string>(),
                                ReadAttribute(attr.at("AT")));
    } catch (const Refusal& refusal) {
      op.unreadable = refusal.what();
    }
  }
  for (const Json& region : ListAt(saved, "regions")) {
    op.regions.push_back(ReadRegion(region));
  }
  return op;
}

Region ReadRegion(const Json& region) {
  Region read;
  for (const Json& block : ListAt(region, "blocks")) {
    for (const Json& argument : ListAt(block, "args")) {
      read.arguments.push_back(ReadResult(argument, "#"));
    }
    for (const Json& op : ListAt(block, "ops")) {
      read.operations.push_back(ReadOperation(op));
    }
  }
  return read;
}

}  // namespace

Region ParseProgram(std::string_view json) {
  try {
    const Json file =
        Json::parse(json, [](int depth, Json::parse_event_t, Json&) {
          OARLOCK_ENFORCE_LE(
              depth, kDeepestJson,
              errors::OutOfRange("it nests more than %d deep", kDeepestJson));
          return true;
        });
    OARLOCK_ENFORCE(
        file.contains("base_code"),
        errors::InvalidArgument("it is JSON, but no Paddle program"));
    const int64_t version = ReadInteger(file.at("base_code").at("version"));
    OARLOCK_ENFORCE(version >= 1 && version <= kNewestVersion,
                    errors::Unimplemented(
                        "it is in version %d of Paddle's JSON format, but the "
                        "newest known here is %d",
                        version, kNewestVersion));
    return ReadRegion(file.at("program").at("regions").at(0));
  } catch (const Json::exception& error) {
    throw errors::InvalidArgument("it is damaged or truncated: %s",
                                  error.what());
  }
}

}  // namespace oarlock::formats::pir
