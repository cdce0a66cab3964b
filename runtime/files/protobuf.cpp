#include "runtime/files/protobuf.h"

#include "runtime/core/error.h"

namespace tessel::protobuf {
namespace {

std::string_view take(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size(), "it is truncated or damaged: it ends in the middle of a field");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

}  // namespace

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("it is damaged: a number in it is too long");
}

Field take_field(std::string_view& bytes) {
  const uint64_t key = take_varint(bytes), number = key >> 3, wire_type = key & 7;
  if (wire_type == kBytes) return {number, take(bytes, take_varint(bytes))};
  if (wire_type == kFixed32 || wire_type == kFixed64) return {number, take(bytes, wire_type == kFixed32 ? 4 : 8)};
  require(wire_type == kVarint, "it is damaged, or is no protobuf message");
  std::string_view rest = bytes;
  take_varint(rest);
  return {number, take(bytes, bytes.size() - rest.size())};
}

std::string field_head(uint64_t number, WireType wire_type, uint64_t value_or_length) {
  return varint(number << 3 | wire_type) + varint(value_or_length);
}

std::string bytes_field(uint64_t number, std::string_view content) {
  return field_head(number, kBytes, content.size()).append(content);
}

}  // namespace tessel::protobuf
