#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// A program file, but for the content of its weights.
struct ProgramImage {
  std::string flatbuffer;
  Ints weight_offsets;  // from the start of the file
  int64_t file_bytes = 0;
};

ProgramImage encode_program(const Program& program);

}  // namespace tessel
