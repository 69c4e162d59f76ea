#include "oarlock/formats/paddle_attributes.h"

#include <variant>
#include <vector>

namespace oarlock::formats {
namespace {

using wire::Attr;

Scalar ReadScalar(const wire::Scalar& scalar, const std::string& name) {
  switch (scalar.type()) {
    case wire::Scalar::BOOL:
      return scalar.bool_value();
    case wire::Scalar::LONG:
      return scalar.long_value();
    case wire::Scalar::DOUBLE:
      return scalar.double_value();
    default:
      throw errors::Unimplemented("attribute '%s' is not a real number", name);
  }
}

void WriteScalar(Scalar value, wire::Scalar* scalar) {
  if (value.dtype() == DataType::kBool) {
    scalar->set_type(wire::Scalar::BOOL);
    scalar->set_bool_value(value.To<bool>());
  } else if (value.dtype() == DataType::kInt64) {
    scalar->set_type(wire::Scalar::LONG);
    scalar->set_long_value(value.To<int64_t>());
  } else {
    scalar->set_type(wire::Scalar::DOUBLE);
    scalar->set_double_value(value.To<double>());
  }
}

template <typename Field>
Attribute ReadList(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

// Each call sets the value's field, and returns the type that says which.
struct ValueWriter {
  Attr::Type operator()(bool value) const {
    attr->set_bool_value(value);
    return Attr::BOOL;
  }
  Attr::Type operator()(int value) const {
    attr->set_int_value(value);
    return Attr::INT;
  }
  Attr::Type operator()(int64_t value) const {
    attr->set_long_value(value);
    return Attr::LONG;
  }
  Attr::Type operator()(float value) const {
    attr->set_float_value(value);
    return Attr::FLOAT;
  }
  Attr::Type operator()(double value) const {
    attr->set_double_value(value);
    return Attr::DOUBLE;
  }
  Attr::Type operator()(Scalar value) const {
    WriteScalar(value, attr->mutable_scalar());
    return Attr::SCALAR;
  }
  Attr::Type operator()(const std::string& value) const {
    attr->set_string_value(value);
    return Attr::STRING;
  }
  Attr::Type operator()(const std::vector<bool>& list) const {
    for (const bool item : list) attr->add_bools(item);
    return Attr::BOOLS;
  }
  Attr::Type operator()(const std::vector<int>& list) const {
    for (const int item : list) attr->add_ints(item);
    return Attr::INTS;
  }
  Attr::Type operator()(const std::vector<int64_t>& list) const {
    for (const int64_t item : list) attr->add_longs(item);
    return Attr::LONGS;
  }
  Attr::Type operator()(const std::vector<float>& list) const {
    for (const float item : list) attr->add_floats(item);
    return Attr::FLOATS;
  }
  Attr::Type operator()(const std::vector<double>& list) const {
    for (const double item : list) attr->add_doubles(item);
    return Attr::DOUBLES;
  }
  Attr::Type operator()(const std::vector<Scalar>& list) const {
    for (const Scalar item : list) WriteScalar(item, attr->add_scalars());
    return Attr::SCALARS;
  }
  Attr::Type operator()(const std::vector<std::string>& list) const {
    for (const std::string& item : list) attr->add_strings(item);
    return Attr::STRINGS;
  }

  Attr* attr;
};

}  // namespace

Attribute ReadAttribute(const Attr& attr) {
  switch (attr.type()) {
    case Attr::BOOL:
      return attr.bool_value();
    case Attr::INT:
      return attr.int_value();
    case Attr::LONG:
      return attr.long_value();
    case Attr::FLOAT:
      return attr.float_value();
    case Attr::DOUBLE:
      return attr.double_value();
    case Attr::SCALAR:
      return ReadScalar(attr.scalar(), attr.name());
    case Attr::STRING:
      return attr.string_value();
    case Attr::BOOLS:
      return ReadList(attr.bools());
    case Attr::INTS:
      return ReadList(attr.ints());
    case Attr::LONGS:
      return ReadList(attr.longs());
    case Attr::FLOATS:
      return ReadList(attr.floats());
    case Attr::DOUBLES:
      return ReadList(attr.doubles());
    case Attr::STRINGS:
      return ReadList(attr.strings());
    case Attr::SCALARS: {
      std::vector<Scalar> list;
      for (const wire::Scalar& item : attr.scalars()) {
        list.push_back(ReadScalar(item, attr.name()));
      }
      return list;
    }
    case Attr::VAR:
    case Attr::VARS:
      throw errors::Unimplemented(
          "attribute '%s' takes its value from a variable (type %s), which is "
          "not supported",
          attr.name(), attr.type() == Attr::VAR ? "VAR" : "VARS");
    default:
      throw errors::Unimplemented(
          "attribute '%s' is of Paddle's type %d, which is not supported",
          attr.name(), attr.type());
  }
}

void AddAttribute(const std::string& name, const Attribute& value,
                  wire::Op* op) {
  Attr* attr = op->add_attrs();
  attr->set_name(name);
  attr->set_type(std::visit(ValueWriter{attr}, value.value()));
}

}  // namespace oarlock::formats
