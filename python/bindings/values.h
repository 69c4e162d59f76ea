// Numbers, attributes and types, to and from Python's plain values.

#ifndef PYTHON_BINDINGS_VALUES_H_
#define PYTHON_BINDINGS_VALUES_H_

#include <string_view>

#include "oarlock/framework/program.h"
#include "python/bindings/bindings.h"

namespace oarlock::python {

// From a bool, an int or a float.
Scalar ToScalar(nb::handle number);

// Exactly one of those.
bool IsNumber(nb::handle value);

// Each value is a number, a str, or a list of either.
Attribute ToAttribute(nb::handle value);
AttributeMap ToAttributes(const nb::dict& attributes);
nb::object ToPython(const Attribute& attribute);

// "" is undefined.
DataType ToDataType(std::string_view name);
DataTypeSet ToDataTypes(nb::handle names);
nb::list NamesOf(DataTypeSet dtypes);

// A size is an int, a name or None; None for the whole is an unknown rank.
DDim ToDims(nb::handle shape);
nb::object ToPython(const DDim& dims);

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_VALUES_H_
