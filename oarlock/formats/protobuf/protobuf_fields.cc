#include "oarlock/formats/protobuf/protobuf_fields.h"

#include <vector>

namespace oarlock::formats::protobuf {
namespace {

using protozero::pbf_wire_type;

constexpr auto kGroupStart = static_cast<pbf_wire_type>(3);
constexpr auto kGroupEnd = static_cast<pbf_wire_type>(4);

// The start and the end of a group count as fields here.
Field TakeRecord(std::string_view* bytes) {
  const uint64_t key = TakeVarint(bytes);
  if (key >> 3 == 0 || key > UINT32_MAX) {
    throw protozero::invalid_tag_exception();
  }
  Field field = {static_cast<uint32_t>(key >> 3),
                 static_cast<pbf_wire_type>(key & 7)};
  if (field.type == pbf_wire_type::varint) {
    field.payload = *bytes;
    TakeVarint(bytes);
    field.payload.remove_suffix(bytes->size());
  } else if (field.type == pbf_wire_type::length_delimited) {
    field.payload = TakeBytes(bytes, TakeVarint(bytes));
  } else if (field.type == pbf_wire_type::fixed32) {
    field.payload = TakeBytes(bytes, sizeof(uint32_t));
  } else if (field.type == pbf_wire_type::fixed64) {
    field.payload = TakeBytes(bytes, sizeof(uint64_t));
  } else if (field.type != kGroupStart && field.type != kGroupEnd) {
    throw protozero::unknown_pbf_wire_type_exception();
  }
  return field;
}

}  // namespace

Field TakeField(std::string_view* bytes) {
  const Field first = TakeRecord(bytes);
  std::vector<uint32_t> open_groups;
  for (Field field = first;; field = TakeRecord(bytes)) {
    if (field.type == kGroupStart) open_groups.push_back(field.number);
    if (field.type == kGroupEnd) {
      if (open_groups.empty() || open_groups.back() != field.number) {
        throw protozero::invalid_tag_exception();
      }
      open_groups.pop_back();
    }
    if (open_groups.empty()) return first;
  }
}

}  // namespace oarlock::formats::protobuf
