#pragma once

// What TTNN's kernels do with tile padding. The definition of each op that runs on a device names one of these.

namespace tessel {

struct PaddingRule;

namespace padding {

/// The kernel reads no padding, and leaves what the name says.
extern const PaddingRule kUnknown, kZero, kAsDeclared, kCopied, kCopiedOrZero, kFiniteIfOperandsAre;
/// The kernel writes to its operands' padding: its `value`, or anything.
extern const PaddingRule kFills, kOverwrites;
/// For an elementwise op that keeps ordinary numbers ordinary.
extern const PaddingRule kTame;
extern const PaddingRule kCast, kQuotient, kReshape, kTranspose, kSlice, kSoftmax, kNorm, kProduct, kSdpa;

}  // namespace padding
}  // namespace tessel
