#include "frontend/onnx/wire.h"

#include <optional>

#include "frontend/onnx/model.h"
#include "runtime/core/error.h"
#include "runtime/files/protobuf.h"

namespace tessel::frontend {
namespace {

using namespace protobuf;

enum class Message { Model, Function, Graph, Node, Attribute, Tensor };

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

std::string external_entry(const std::string& key, size_t value) {
  return bytes_field(kExternalData, bytes_field(1, key) + bytes_field(2, std::to_string(value)));
}

std::string strip(std::string_view file, std::string_view rest, Message message, int depth) {
  require(depth <= 3 * (kMaxNesting + 1), "subgraphs nest deeper than the limit of {}", kMaxNesting);
  std::string kept;
  std::string external;  // goes last, because the last value of a field wins
  while (!rest.empty()) {
    const std::string_view before = rest;
    const auto [field, content] = take_field(rest);
    const bool holds_elements = field == kRawData || field == kFloatData || field == kDoubleData;
    const bool large = content.size() > kLargeBytes;
    if (large && message == Message::Tensor && holds_elements) {
      external = external_entry("offset", content.data() - file.data()) + external_entry("length", content.size()) +
                 field_head(kDataLocation, kVarint, 1);
    } else if (const auto child = large ? child_of(message, field) : std::nullopt) {
      kept += bytes_field(field, strip(file, content, *child, depth + 1));
    } else {
      kept += before.substr(0, before.size() - rest.size());
    }
  }
  return kept + external;
}

/// A kind of file that people mistake for an ONNX model.
struct Lookalike {
  size_t offset;
  std::string_view signature, kind, advice = "export the model to ONNX first";
};
using namespace std::string_view_literals;
constexpr Lookalike kLookalikes[] = {

    {0, "PK\3\4", "a PyTorch checkpoint or another zip archive"},
    {0, "\x80\2", "a PyTorch checkpoint or another pickle"},
    {0, "\x80\4", "a PyTorch checkpoint or another pickle"},
    {4, "\0\0\0\0{\""sv, "a safetensors file", "it holds weights but no graph, so export the model to ONNX first"},
    {0, "GGUF", "a GGUF file"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {0, "\x89HDF", "a Keras or other HDF5 file"},
    {4, "ORTM", "a model in ONNX Runtime's own format", "compile the .onnx file that it was made from"},
    {4, "TSLP", "a compiled program", "`tessel run` and `tessel inspect` take it"},
    {0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    {0, "<!", "a web page", "download the file itself"},
    {0, "<html", "a web page", "download the file itself"},
};

void check_kind(std::string_view file) {
  require(!file.empty(), "the file is empty");
  for (const auto& [offset, signature, kind, advice] : kLookalikes) {
    require(!file.substr(std::min(offset, file.size())).starts_with(signature), "this is {}, not an ONNX model: {}",
            kind, advice);
  }
  // Serialisers write fields in order, and every model has field 1, its IR version.
  require(file.front() == (1 << 3 | kVarint), "this is not an ONNX model in the binary format that onnx.save writes");
}

}  // namespace

std::string without_large_tensors(std::string_view file) {
  check_kind(file);
  return strip(file, file, Message::Model, 0);
}

}  // namespace tessel::frontend
