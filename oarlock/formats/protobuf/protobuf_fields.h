// Splits a protobuf message into its fields. Each function takes from the front
// of `bytes`, and throws a protozero::exception if they are malformed.

#ifndef OARLOCK_FORMATS_PROTOBUF_PROTOBUF_FIELDS_H_
#define OARLOCK_FORMATS_PROTOBUF_PROTOBUF_FIELDS_H_

#include <cstdint>
#include <string_view>

#include "protozero/exception.hpp"
#include "protozero/types.hpp"
#include "protozero/varint.hpp"

namespace oarlock::formats::protobuf {

struct Field {
  uint32_t number;
  protozero::pbf_wire_type type;
  // Without its length. Empty for a group, which no message of ours has.
  std::string_view payload = {};
};

inline uint64_t TakeVarint(std::string_view* bytes) {
  const char* next = bytes->data();
  const uint64_t number = protozero::decode_varint(&next, next + bytes->size());
  bytes->remove_prefix(next - bytes->data());
  return number;
}

inline std::string_view TakeBytes(std::string_view* bytes, uint64_t count) {
  if (count > bytes->size()) throw protozero::end_of_buffer_exception();
  const std::string_view taken = bytes->substr(0, count);
  bytes->remove_prefix(count);
  return taken;
}

// protozero's own reader refuses groups and some field numbers, which protobuf
// skips.
Field TakeField(std::string_view* bytes);

}  // namespace oarlock::formats::protobuf

#endif  // OARLOCK_FORMATS_PROTOBUF_PROTOBUF_FIELDS_H_
