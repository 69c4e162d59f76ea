// Attributes to and from Paddle's messages, type for type.

#ifndef OARLOCK_FORMATS_PADDLE_ATTRIBUTES_H_
#define OARLOCK_FORMATS_PADDLE_ATTRIBUTES_H_

#include <string>

#include "oarlock/formats/paddle/messages.h"
#include "oarlock/framework/attribute.h"

namespace oarlock::formats {

// Throws for a type that an Attribute cannot hold.
Attribute ReadAttribute(const wire::Attr& attr);
wire::Attr WriteAttribute(const std::string& name, const Attribute& value);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_ATTRIBUTES_H_
