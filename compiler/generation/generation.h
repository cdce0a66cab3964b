#pragma once

// Turns a decoder that appends to a growing past into one with a cache of fixed capacity. docs/generation.md has the
// entries' interface, and what is proven on the way.

#include "compiler/ir/ir.h"

namespace tessel {

/// Imports the decoder for `tokens` new tokens after `past` earlier ones, none of them padding. The one entry that it
/// gives has only the token ids and the past tensors as inputs.
using DecoderImport = std::function<Module(int64_t past, int64_t tokens)>;

inline constexpr int64_t kSmallestCache = 4;
inline constexpr int64_t kLargestCache = int64_t{1} << 18;

/// A module with a `prefill` and a `decode` entry. Its `options.kv_cache` is less than `capacity` if the model has
/// fewer positions. Fails with the reason if the graph's meaning would change.
Module build_generator(const DecoderImport& import, int64_t capacity, int64_t chunk);

}  // namespace tessel
