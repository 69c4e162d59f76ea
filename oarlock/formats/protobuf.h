// Plain structs to and from the protobuf wire format. A message lists its
// fields with their numbers:
//
//   struct Slot {
//     static void Fields(auto& slot, auto field) {
//       field(1, slot.name);
//       field(2, slot.vars);
//     }
//     std::string name;
//     std::vector<std::string> vars;
//   };
//
// A vector repeats, an optional may be absent, and a string_view points into
// the bytes. Linking libprotobuf instead would crash a host program that has
// another version of it.

#ifndef OARLOCK_FORMATS_PROTOBUF_H_
#define OARLOCK_FORMATS_PROTOBUF_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "oarlock/platform/errors.h"
#include "protozero/pbf_reader.hpp"
#include "protozero/pbf_writer.hpp"

namespace oarlock::formats::protobuf {
namespace internal {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

inline constexpr size_t kMostItems = 1 << 21;

template <typename T>
concept Varint = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T>
constexpr pbf_wire_type kWireType =
    Varint<T>                 ? pbf_wire_type::varint
    : std::same_as<T, float>  ? pbf_wire_type::fixed32
    : std::same_as<T, double> ? pbf_wire_type::fixed64
                              : pbf_wire_type::length_delimited;

template <typename Message>
void ReadFields(pbf_reader reader, Message* message);
template <typename Message>
void WriteFields(const Message& message, std::string* bytes);

template <typename T>
void Read(pbf_reader& reader, T* value) {
  if (reader.wire_type() != kWireType<T>) {
    throw protozero::unknown_pbf_wire_type_exception();
  }
  if constexpr (Varint<T>) {
    *value = static_cast<T>(reader.get_int64());
  } else if constexpr (std::same_as<T, float>) {
    *value = reader.get_float();
  } else if constexpr (std::same_as<T, double>) {
    *value = reader.get_double();
  } else if constexpr (std::same_as<T, std::string>) {
    *value = reader.get_string();
  } else if constexpr (std::same_as<T, std::string_view>) {
    const protozero::data_view view = reader.get_view();
    *value = {view.data(), view.size()};
  } else {
    ReadFields(reader.get_message(), value);
  }
}

template <typename T>
void Read(pbf_reader& reader, std::optional<T>* value) {
  Read(reader, &value->emplace());
}

template <typename T>
void Read(pbf_reader& reader, std::vector<T>* list) {
  const auto append = [&](const auto& packed) {
    for (const auto item : packed) list->push_back(static_cast<T>(item));
  };
  if (reader.wire_type() == kWireType<T> ||
      reader.wire_type() != pbf_wire_type::length_delimited) {
    // Two bytes of a file can make an item of hundreds.
    OARLOCK_ENFORCE(
        list->size() < kMostItems || std::is_arithmetic_v<T>,
        errors::OutOfRange("a list has more than %d items", kMostItems));
    T item{};
    Read(reader, &item);
    list->push_back(std::move(item));
  } else if constexpr (Varint<T>) {
    append(reader.get_packed_int64());
  } else if constexpr (std::same_as<T, float>) {
    append(reader.get_packed_float());
  } else if constexpr (std::same_as<T, double>) {
    append(reader.get_packed_double());
  }
}

template <typename Message>
void ReadFields(pbf_reader reader, Message* message) {
  while (reader.next()) {
    const uint32_t tag = reader.tag();
    bool is_known = false;
    Message::Fields(*message, [&](uint32_t number, auto& member) {
      if (number != tag) return;
      is_known = true;
      Read(reader, &member);
    });
    if (!is_known) reader.skip();
  }
}

template <typename T>
void Write(pbf_writer& writer, uint32_t number, const T& value) {
  if constexpr (Varint<T>) {
    writer.add_int64(number, static_cast<int64_t>(value));
  } else if constexpr (std::same_as<T, float>) {
    writer.add_float(number, value);
  } else if constexpr (std::same_as<T, double>) {
    writer.add_double(number, value);
  } else if constexpr (std::same_as<T, std::string>) {
    writer.add_bytes(number, value);
  } else {
    // A nested pbf_writer would leave out a message that is empty.
    std::string bytes;
    WriteFields(value, &bytes);
    writer.add_message(number, bytes);
  }
}

template <typename T>
void Write(pbf_writer& writer, uint32_t number, const std::optional<T>& value) {
  if (value) Write(writer, number, *value);
}

template <typename T>
void Write(pbf_writer& writer, uint32_t number, const std::vector<T>& list) {
  for (const T& item : list) Write(writer, number, item);
}

template <typename Message>
void WriteFields(const Message& message, std::string* bytes) {
  pbf_writer writer(*bytes);
  Message::Fields(message, [&](uint32_t number, const auto& member) {
    Write(writer, number, member);
  });
}

}  // namespace internal

// Nullopt if `bytes` are no such message. Unknown fields are skipped.
template <typename Message>
std::optional<Message> Decode(std::string_view bytes) {
  try {
    Message message;
    internal::ReadFields({bytes.data(), bytes.size()}, &message);
    return message;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

template <typename Message>
std::string Encode(const Message& message) {
  std::string bytes;
  internal::WriteFields(message, &bytes);
  return bytes;
}

}  // namespace oarlock::formats::protobuf

#endif  // OARLOCK_FORMATS_PROTOBUF_H_
