// The values of attributes and constants, as text.

#ifndef OARLOCK_FORMATS_TEXT_VALUES_H_
#define OARLOCK_FORMATS_TEXT_VALUES_H_

#include <string>

#include "oarlock/formats/text/lexer.h"
#include "oarlock/framework/registry/op_schema.h"
#include "oarlock/framework/tensor.h"

namespace oarlock::formats {

// In the type that `attr` declares. It is null for an attribute that is gone.
Attribute ParseAttribute(Lexer& lexer, const AttrSchema* attr);
std::string AttributeText(const Attribute& value, const AttrSchema& attr);

// A flat list, or lists nested as `dims` are.
Tensor ParseElements(Lexer& lexer, DataType dtype, const DDim& dims);
std::string ElementsText(const Tensor& tensor);

LoD ParseLod(Lexer& lexer);
std::string LodText(const LoD& lod);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TEXT_VALUES_H_
