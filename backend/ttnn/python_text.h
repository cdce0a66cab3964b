#pragma once

// Pieces of Python source.

#include "runtime/core/attributes.h"
#include "runtime/core/type.h"

namespace tessel::python {

/// A string literal in printable ASCII, so it is safe in a comment too. Bytes that are not UTF-8 become U+FFFD.
std::string string_literal(std::string_view text);
std::string literal(const Attribute::Content& value);
inline std::string truth(bool value) { return value ? "True" : "False"; }

/// The name of NumPy's dtype, as a literal.
std::string numpy_dtype(DType dtype);
std::string ttnn_dtype(DType dtype);
std::string ttnn_layout(Page page);
std::string memory_config(const Layout& layout);

/// The statement as indented lines, broken between the arguments of its outermost call if it is long.
std::string statement(std::string_view text, int depth);

}  // namespace tessel::python
