#include "runtime/files/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/ops/op.h"

namespace tessel {
namespace {

struct NumpyType {
  DType dtype;
  std::string_view code;
};

using enum DType;
constexpr std::array<NumpyType, 12> kTypes{{{F16, "f2"},
                                            {F32, "f4"},
                                            {F64, "f8"},
                                            {Bool, "b1"},
                                            {I8, "i1"},
                                            {I16, "i2"},
                                            {I32, "i4"},
                                            {I64, "i8"},
                                            {U8, "u1"},
                                            {U16, "u2"},
                                            {U32, "u4"},
                                            {U64, "u8"}}};

/// The text between the delimiters that follow `key` in the header, which is a Python dictionary.
std::string_view header_field(std::string_view header, std::string_view key, std::string_view open,
                              std::string_view close) {
  const size_t at = header.find(key);
  const size_t begin = at == std::string_view::npos ? at : header.find_first_of(open, at + key.size() + 1);
  const size_t end = begin == std::string_view::npos ? begin : header.find_first_of(close, begin + 1);
  require(end != std::string_view::npos, "the .npy header has no '{}'", key);
  return header.substr(begin + 1, end - begin - 1);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    require(error == std::errc(), "the .npy header has the malformed shape {:?}", text);
    at = end - text.data();
  }
  check_shape(shape);
  return shape;
}

/// The header, and the data after it.
std::pair<std::string_view, std::string_view> split_file(std::string_view bytes) {
  require(bytes.size() >= 12 && bytes.starts_with(kNpyMagic), "the .npy file is truncated");
  const int version = static_cast<uint8_t>(bytes[6]);
  require(version >= 1 && version <= 3, ".npy format version {} is unknown", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  require(length <= bytes.size(), "the .npy file is truncated");
  return {bytes.substr(0, length), bytes.substr(length)};
}

}  // namespace

Tensor decode_npy(std::string_view bytes) {
  const auto [header, data] = split_file(bytes);
  const std::string_view descr = header_field(header, "descr", "'\"", "'\"");
  const auto* type = std::ranges::find(kTypes, descr.substr(descr.empty() ? 0 : 1), &NumpyType::code);
  require(type != kTypes.end(), "NumPy's dtype {:?} is not supported; use a plain numeric one, or a .pb file", descr);
  const bool fortran_order = header_field(header, "fortran_order", ":", ",}").contains("True");
  Shape shape = parse_shape(header_field(header, "shape", "(", ")"));
  if (fortran_order) std::ranges::reverse(shape);

  const int64_t width = element_bytes(type->dtype);
  const int64_t size = element_count(shape) * width;
  require(std::ssize(data) >= size, "the .npy file is truncated to {} of its {} bytes of data", data.size(), size);
  Tensor tensor(type->dtype, shape);
  std::byte* elements = tensor.data();
  std::memcpy(elements, data.data(), size);
  if (descr.front() == '>')
    for (int64_t at = 0; at < size; at += width) std::reverse(elements + at, elements + at + width);
  if (type->dtype == Bool)
    std::replace_if(elements, elements + size, [](std::byte flag) { return flag != std::byte{0}; }, std::byte{1});
  if (!fortran_order) return tensor;

  Ints reversed = int_range(0, tensor.rank());
  std::ranges::reverse(reversed);
  return evaluate({op_named("transpose"), {{"perm", reversed}}}, {&tensor, 1})[0];
}

bool numpy_has(DType dtype) { return std::ranges::contains(kTypes, dtype, &NumpyType::dtype); }

std::string encode_npy(const Tensor& tensor) {
  const auto* type = std::ranges::find(kTypes, tensor.dtype(), &NumpyType::dtype);
  require(type != kTypes.end(), "a .npy file cannot hold {}; use a .pb file", tensor.dtype());
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", type->code);
  for (int64_t size : tensor.shape()) header += fmt::format("{},", size);
  header += ")}";

  constexpr int64_t kPrefixBytes = 10;
  const int64_t length = round_up(kPrefixBytes + std::ssize(header) + 1, 64) - kPrefixBytes;
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
  bytes += fmt::format("{:<{}}\n", header, length - 1);
  bytes.append(tensor.data<char>(), tensor.bytes());
  return bytes;
}

}  // namespace tessel
