#pragma once

// Outside attention, a decoder must treat each token by itself. Only then can a prompt be cut into chunks and padded.

#include "compiler/ir/ir.h"

namespace tessel {

/// The smallest odd prime that divides no size in `function`, leaving out the lengths of its caches.
int64_t unused_prime(const Function& function);

/// Fails, naming the op, if anything but attention mixes tokens. Only token axes are multiples of `tokens`.
void check_tokenwise(const Function& function, int64_t tokens);

/// The token `last[b]` of each row of `logits`, which is `[batch, tokens, vocabulary]`, as `[batch, 1, vocabulary]`.
/// The choice is made ahead of the last product, which then has one row to compute instead of a chunk.
Value select_tokens(Value logits, Value last);

}  // namespace tessel
