#pragma once

// Generates text with a program that was compiled with --kv-cache:
//
//   Generation text(load_program("model.tsl"));
//   int64_t token = most_likely(text.feed({prompt}))[0];
//   while (token != stop) token = most_likely(text.feed({{token}}))[0];

#include "runtime/program/session.h"

namespace tessel {

/// The caches of one batch of texts. Generations over one program are independent, and may run at the same time.
class Generation {
 public:
  explicit Generation(std::shared_ptr<const Program> program, SessionOptions options = {});

  int64_t batch() const { return std::ssize(lengths_); }
  /// The most tokens that one row can hold.
  int64_t capacity() const { return program_->kv_cache; }
  int64_t length(int64_t row) const { return lengths_.at(row); }

  /// Appends `rows[i]` to the text of row `i`; rows may be empty or missing. Returns the f32 logits that follow each
  /// row's newest token, as `[batch, vocabulary]`, which the next call overwrites. Tokens that do not fit, or that are
  /// not in the vocabulary, are an error that changes nothing.
  const Tensor& feed(const std::vector<Ints>& rows);

  /// Forgets all texts.
  void reset();

 private:
  using Pending = std::vector<std::span<const int64_t>>;

  /// How many tokens of each row the next step should take: a chunk, or one.
  int64_t step_length(const Pending& pending) const;
  void step(Pending& pending, int64_t length);

  std::shared_ptr<const Program> program_;
  Session session_;
  TensorType chunk_;  // of the token ids that `prefill` takes
  Ints lengths_;
  Tensor logits_;
};

/// The index of the largest of each row's logits.
Ints most_likely(const Tensor& logits);

}  // namespace tessel
