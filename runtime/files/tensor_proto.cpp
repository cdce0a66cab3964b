#include "runtime/files/tensor_proto.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/files/protobuf.h"

namespace tessel {
namespace {

using namespace protobuf;
using enum DType;
constexpr std::nullopt_t kNone = std::nullopt;
// Indexed by `TensorProto.DataType`.
constexpr auto kOnnxTypes = std::to_array<std::optional<DType>>(
    {kNone, F32,   U8,   I8,       U16,        I16,    I32,        I64, kNone, Bool,   F16,    F64, U32, U64,
     kNone, kNone, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, U4,  I4,    F4E2M1, F8E8M0, U2,  I2});

enum FieldNumber : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
};

}  // namespace

std::optional<DType> dtype_from_onnx(int64_t data_type) {
  return data_type >= 0 && data_type < std::ssize(kOnnxTypes) ? kOnnxTypes[data_type] : kNone;
}

int onnx_data_type(DType dtype) {
  const auto* found = std::ranges::find(kOnnxTypes, dtype);
  require(found != kOnnxTypes.end(), "an ONNX tensor cannot hold {}", dtype);
  return static_cast<int>(found - kOnnxTypes.begin());
}

int64_t packed_bits(DType dtype) {
  if (dtype == I4 || dtype == U4 || dtype == F4E2M1) return 4;
  return dtype == I2 || dtype == U2 ? 2 : 8 * element_bytes(dtype);
}

Tensor unpack_elements(DType dtype, const Shape& shape, std::string_view raw) {
  check_shape(shape);
  const int64_t bits = packed_bits(dtype);
  const int64_t count = element_count(shape);
  const int64_t size = ceil_div(count * bits, 8);
  if (std::ssize(raw) != size) fail("{} takes {} bytes, but there are {}", TensorType{dtype, shape}, size, raw.size());

  Tensor tensor(dtype, shape);
  auto* bytes = tensor.data<uint8_t>();
  if (bits >= 8) std::ranges::copy(raw, tensor.data<char>());
  if (dtype == Bool) std::replace_if(bytes, bytes + count, [](uint8_t flag) { return flag != 0; }, 1);
  if (bits >= 8) return tensor;

  const int sign = dtype == I4 || dtype == I2 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int element = (static_cast<uint8_t>(raw[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
    bytes[i] = static_cast<uint8_t>((element ^ sign) - sign);
  }
  return tensor;
}

NamedTensor decode_tensor_proto(std::string_view bytes) {
  std::string name;
  Shape shape;
  int64_t data_type = 0;
  std::string_view raw;
  std::string typed;    // the elements of the typed fields, laid out like `raw`
  std::string varints;  // their width depends on the data type, which may come later
  while (!bytes.empty()) {
    auto [number, payload] = take_field(bytes);
    switch (number) {
      case kDims:
        while (!payload.empty()) shape.push_back(static_cast<int64_t>(take_varint(payload)));
        break;
      case kDataType: data_type = static_cast<int64_t>(take_varint(payload)); break;
      case kName: name = payload; break;
      case kRawData: raw = payload; break;
      case kFloatData:
      case kDoubleData: typed += payload; break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data: varints += payload; break;
      case kExternalData: fail("its data is in another file; save the tensor with its data");
      default: break;
    }
  }

  const std::optional<DType> dtype = dtype_from_onnx(data_type);
  if (!dtype) fail("its data type is {}, which is not a real number, an integer or a bool", data_type);
  for (std::string_view rest = varints; !rest.empty();) {
    const uint64_t element = take_varint(rest);
    typed.append(reinterpret_cast<const char*>(&element), element_bytes(*dtype));
  }
  return {name, unpack_elements(*dtype, shape, raw.empty() ? typed : raw)};
}

std::string encode_tensor_proto(std::string_view name, const Tensor& tensor) {
  const int64_t bits = packed_bits(tensor.dtype());
  const int64_t size = ceil_div(tensor.elements() * bits, 8);

  std::string bytes;
  for (int64_t dim : tensor.shape()) bytes += field_head(kDims, kVarint, dim);
  bytes += field_head(kDataType, kVarint, onnx_data_type(tensor.dtype())) + bytes_field(kName, name) +
           field_head(kRawData, kBytes, size);
  if (bits >= 8) return std::move(bytes.append(tensor.data<char>(), size));

  std::vector<uint8_t> packed(size);
  for (int64_t i = 0; i < tensor.elements(); ++i)
    packed[i * bits / 8] |= (tensor.data<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  bytes.append(packed.begin(), packed.end());
  return bytes;
}

}  // namespace tessel
