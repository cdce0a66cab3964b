#pragma once

// Protocol Buffers' wire format, for reading a message without the library and without copying its large fields.

#include <cstdint>
#include <string>
#include <string_view>

namespace tessel::protobuf {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

/// A field. One number looks like a packed list of one, so callers need not tell them apart.
struct Field {
  uint64_t number;
  std::string_view content;
};

/// These remove what they read from the front of `bytes`.
uint64_t take_varint(std::string_view& bytes);
Field take_field(std::string_view& bytes);

/// A field that holds a number, or the start of one that holds so many bytes.
std::string field_head(uint64_t number, WireType wire_type, uint64_t value_or_length);
std::string bytes_field(uint64_t number, std::string_view content);

}  // namespace tessel::protobuf
