#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// The text form, which loses nothing: parsing it and printing again gives the same bytes.
std::string print_module(const Module& module);

/// A block that uses no value from outside. Blocks that do the same give the same text.
std::string print_block(const Block& block);

/// Parses and verifies. Errors start with "LINE:COLUMN: ".
Module parse_module(std::string_view text);

/// `text` in double quotes, with quotes, backslashes and control characters escaped.
std::string quote(std::string_view text);

}  // namespace tessel
