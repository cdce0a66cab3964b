#pragma once

#include <cstdint>
#include <string_view>

namespace tessel {

/// A family of processors that one piece of generated code runs on.
struct InstructionSet {
  std::string_view name;
  std::string_view vectors;  // as users know them
  std::string_view triple;
  int64_t lanes;      // of f32 in a vector
  int64_t registers;  // that hold a vector

  bool runs_here() const;
};

inline constexpr InstructionSet kAvx512{"x86-64-v4", "AVX-512", "x86_64-unknown-linux-gnu", 16, 32};
inline constexpr InstructionSet kAvx2{"x86-64-v3", "AVX2", "x86_64-unknown-linux-gnu", 8, 16};
inline constexpr InstructionSet kNeon{"armv8-a", "NEON", "aarch64-unknown-linux-gnu", 4, 32};
/// The fastest first.
inline constexpr const InstructionSet* kInstructionSets[] = {&kAvx512, &kAvx2, &kNeon};

/// Null if there is none of this name.
const InstructionSet* find_instruction_set(std::string_view name);

}  // namespace tessel
