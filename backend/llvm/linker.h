#pragma once

#include <string>
#include <string_view>

namespace tessel::codegen {

/// Appends the code and the constants of an ELF object with one function to `image`, and resolves the references
/// between them. Returns the function's offset. The image then runs wherever it starts on a page.
int64_t link(std::string_view object, std::string& image);

}  // namespace tessel::codegen
