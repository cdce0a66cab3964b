#include "backend/ttnn/python_text.h"

#include <fmt/ranges.h>
#include <llvm/Support/ConvertUTF.h>

#include <cmath>

#include "runtime/core/error.h"

namespace tessel::python {
namespace {

constexpr size_t kColumns = 120;

/// Cuts after the first opening bracket, and after each comma directly within it.
std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"')
      for (++i; text[i] != '"'; ++i) i += text[i] == '\\';
    const bool opens = text[i] == '(' || text[i] == '[';
    depth += opens - (text[i] == ')' || text[i] == ']');
    if (depth != 1 || (text[i] != ',' && !(text[i] == '(' && pieces.empty()))) continue;
    pieces.push_back(text.substr(start, i + 1 - start));
    start = i + 1;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

}  // namespace

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  const auto* next = reinterpret_cast<const llvm::UTF8*>(text.data());
  for (const auto* end = next + text.size(); next != end;) {
    llvm::UTF32 code = 0;
    if (const auto* after = next; llvm::convertUTF8Sequence(&after, end, &code, llvm::strictConversion) == 0) {
      next = after;
    } else {
      code = 0xFFFD;
      ++next;
    }
    if (code == '"' || code == '\\') result += '\\';
    result += code >= ' ' && code <= '~' ? std::string(1, static_cast<char>(code))
              : code <= 0xFFFF           ? fmt::format("\\u{:04x}", code)
                                         : fmt::format("\\U{:08x}", code);
  }
  return result + '"';
}

std::string literal(const Attribute::Content& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return string_literal(*text);
  if (const auto* list = std::get_if<Ints>(&value)) return fmt::format("[{}]", fmt::join(*list, ", "));
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::to_string(*integer);
  const double real = std::get<double>(value);
  if (!std::isfinite(real)) return fmt::format("float(\"{}\")", real);
  const std::string digits = fmt::to_string(real);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string numpy_dtype(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kNames{
      "float32",      "float64",       "float16",         "bfloat16",    "bfloat16",        "bfloat16",
      "bool",         "int8",          "int16",           "int32",       "int64",           "uint8",
      "uint16",       "uint32",        "uint64",          "int4",        "uint4",           "int2",
      "uint2",        "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
      "float4_e2m1fn"};
  return string_literal(kNames[static_cast<size_t>(dtype)]);
}

std::string ttnn_dtype(DType dtype) {
  switch (dtype) {
    case DType::F32: return "ttnn.float32";
    case DType::BF16: return "ttnn.bfloat16";
    case DType::BFP8: return "ttnn.bfloat8_b";
    case DType::BFP4: return "ttnn.bfloat4_b";
    case DType::I32: return "ttnn.int32";
    case DType::U32: return "ttnn.uint32";
    case DType::U16: return "ttnn.uint16";
    case DType::U8: return "ttnn.uint8";
    default: fail("a device cannot hold {}", dtype);
  }
}

std::string ttnn_layout(Page page) { return page == Page::Tile ? "TILE" : "ROW_MAJOR"; }

std::string memory_config(const Layout& layout) {
  const bool in_l1 = layout.buffer == Buffer::L1;
  if (!layout.sharded()) return in_l1 ? "L1" : "DRAM";
  return fmt::format("sharded(\"{}\", grid=({}, {}), shard=({}, {}){}{})", layout.sharding, layout.grid.x,
                     layout.grid.y, layout.shard[0], layout.shard[1],
                     layout.cores == layout.grid.cores() ? "" : fmt::format(", cores={}", layout.cores),
                     in_l1 ? "" : ", in_dram=True");
}

std::string statement(std::string_view text, int depth) {
  const std::string indent(4 * static_cast<size_t>(depth), ' ');
  std::string lines, line = indent;
  for (std::string_view piece : split_arguments(text)) {
    if (line.size() + piece.size() > kColumns && line != indent) {
      lines += line + '\n';
      line = indent + "    ";
      piece.remove_prefix(piece.starts_with(' '));
    }
    line += piece;
  }
  return lines + line + '\n';
}

}  // namespace tessel::python
