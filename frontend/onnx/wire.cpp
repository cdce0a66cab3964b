#include "frontend/onnx/wire.h"

#include <optional>

#include "frontend/onnx/model.h"
#include "runtime/core/error.h"

namespace tessel::frontend {
namespace {

enum class Message { Model, Function, Graph, Node, Attribute, Tensor };
enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Field numbers of onnx.proto.
constexpr uint64_t kFloatData = 4, kRawData = 9, kDoubleData = 10, kExternalData = 13, kDataLocation = 14;
constexpr size_t kLargeBytes = 1024;

/// The fields through which a model reaches its tensors.
struct Path {
  Message parent;
  uint64_t field;
  Message child;
};
constexpr Path kPaths[] = {
    {Message::Model, 7, Message::Graph},      {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},     {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor}, {Message::Attribute, 6, Message::Graph},
};

std::optional<Message> child_of(Message parent, uint64_t field) {
  for (const Path& path : kPaths) {
    if (path.parent == parent && path.field == field) return path.child;
  }
  return std::nullopt;
}

std::string_view take(std::string_view& rest, uint64_t size) {
  require(size <= rest.size(), "the file is truncated or damaged: it ends in the middle of an ONNX record");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(rest, 1).front());
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  fail("the file is damaged: it holds a malformed number");
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(uint64_t field, const std::string& content) {
  return varint(field << 3 | kDelimited) + varint(content.size()) + content;
}

std::string external_entry(const std::string& key, size_t value) {
  return delimited(kExternalData, delimited(1, key) + delimited(2, std::to_string(value)));
}

std::string strip(std::string_view file, std::string_view rest, Message message, int depth) {
  require(depth <= 3 * (kMaxNesting + 1), "subgraphs nest deeper than the limit of {}", kMaxNesting);
  std::string kept;
  std::string external;  // goes last, because the last value of a field wins
  while (!rest.empty()) {
    const char* start = rest.data();
    const uint64_t tag = take_varint(rest);
    const uint64_t field = tag >> 3;
    std::string_view content;
    switch (tag & 7) {
      case kVarint: take_varint(rest); break;
      case kFixed64: take(rest, 8); break;
      case kFixed32: take(rest, 4); break;
      case kDelimited: content = take(rest, take_varint(rest)); break;
      default: fail("the file is damaged: byte {} starts no ONNX record", start - file.data());
    }
    const bool holds_elements = field == kRawData || field == kFloatData || field == kDoubleData;
    if (content.size() <= kLargeBytes) {
      kept.append(start, rest.data());
    } else if (message == Message::Tensor && holds_elements) {
      external = external_entry("offset", content.data() - file.data()) + external_entry("length", content.size()) +
                 varint(kDataLocation << 3 | kVarint) + varint(1);
    } else if (const auto child = child_of(message, field)) {
      kept += delimited(field, strip(file, content, *child, depth + 1));
    } else {
      kept.append(start, rest.data());
    }
  }
  return kept + external;
}

/// Refuses the files that people mistake for ONNX models.
void check_kind(std::string_view file) {
  constexpr std::string_view kExport = "export the model to ONNX first";
  require(!file.empty(), "the file is empty");
  require(!file.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model itself: fetch it with `git lfs pull`");
  require(!file.starts_with("PK\3\4") && !file.starts_with("\x80\2") && !file.starts_with("\x80\4"),
          "this is a PyTorch checkpoint or another archive, not an ONNX model: {}", kExport);
  require(!file.starts_with("GGUF"), "this is a GGUF file, not an ONNX model: {}", kExport);
  require(file.size() < 10 || file.substr(4, 6) != std::string_view("\0\0\0\0{\"", 6),
          "this is a safetensors file, which holds weights but no graph: {}", kExport);
  // Serialisers write fields in order, and every model has field 1, its IR version.
  require(file.front() == (1 << 3 | kVarint), "this is not an ONNX model");
}

}  // namespace

std::string without_large_tensors(std::string_view file) {
  check_kind(file);
  return strip(file, file, Message::Model, 0);
}

}  // namespace tessel::frontend
