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
// the bytes. A message with a `oneof` has a Choose(number), which clears the
// alternatives to that field. Linking libprotobuf instead would crash a host
// program that has another version of it.

#ifndef OARLOCK_FORMATS_PROTOBUF_PROTOBUF_H_
#define OARLOCK_FORMATS_PROTOBUF_PROTOBUF_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "oarlock/formats/protobuf/protobuf_fields.h"
#include "oarlock/platform/errors.h"
#include "protozero/pbf_writer.hpp"

namespace oarlock::formats::protobuf {
namespace internal {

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
void ReadFields(std::string_view bytes, Message* message);
template <typename Message>
void WriteFields(const Message& message, std::string* bytes);

// Takes a number from the front of `bytes`.
template <typename T>
T TakeNumber(std::string_view* bytes) {
  if constexpr (Varint<T>) {
    return static_cast<T>(TakeVarint(bytes));
  } else {
    T number;
    TakeBytes(bytes, sizeof(T))
        .copy(reinterpret_cast<char*>(&number), sizeof(T));
    return number;
  }
}

// A field of another wire type than its member's counts as unknown. One that
// occurs again replaces a number or a string, and is merged into a message.
template <typename T>
void Read(Field field, T* value) {
  if (field.type != kWireType<T>) return;
  if constexpr (kWireType<T> != pbf_wire_type::length_delimited) {
    *value = TakeNumber<T>(&field.payload);
  } else if constexpr (std::is_assignable_v<T&, std::string_view>) {
    *value = field.payload;
  } else {
    ReadFields(field.payload, value);
  }
}

template <typename T>
void Read(Field field, std::optional<T>* value) {
  if (field.type != kWireType<T>) return;
  Read(field, *value ? &**value : &value->emplace());
}

template <typename T>
void Read(Field field, std::vector<T>* list) {
  if constexpr (kWireType<T> != pbf_wire_type::length_delimited) {
    const bool is_packed = field.type == pbf_wire_type::length_delimited;
    if (field.type != kWireType<T> && !is_packed) return;
    while (!field.payload.empty()) {
      list->push_back(TakeNumber<T>(&field.payload));
    }
  } else if (field.type == kWireType<T>) {
    // Two bytes of a file can make an item of hundreds.
    OARLOCK_ENFORCE_LT(
        list->size(), kMostItems,
        errors::OutOfRange("a list has more than %d items", kMostItems));
    Read(field, &list->emplace_back());
  }
}

template <typename Message>
void ReadFields(std::string_view bytes, Message* message) {
  while (!bytes.empty()) {
    const Field field = TakeField(&bytes);
    if constexpr (requires { message->Choose(field.number); }) {
      message->Choose(field.number);
    }
    Message::Fields(*message, [&](uint32_t number, auto& member) {
      if (number == field.number) Read(field, &member);
    });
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

// The `parts` are merged. Nullopt if one is no such message. Unknown fields are
// skipped.
template <typename Message>
std::optional<Message> Decode(std::span<const std::string_view> parts) {
  try {
    Message message;
    for (const std::string_view part : parts) {
      internal::ReadFields(part, &message);
    }
    return message;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

template <typename Message>
std::optional<Message> Decode(std::string_view bytes) {
  return Decode<Message>(std::span(&bytes, 1));
}

template <typename Message>
std::string Encode(const Message& message) {
  std::string bytes;
  internal::WriteFields(message, &bytes);
  return bytes;
}

}  // namespace oarlock::formats::protobuf

#endif  // OARLOCK_FORMATS_PROTOBUF_PROTOBUF_H_
