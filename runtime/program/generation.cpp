#include "runtime/program/generation.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"

namespace tessel {
namespace {

/// A chunk costs about as much as one single step for this many of its tokens.
constexpr int64_t kChunkAdvantage = 24;

const TensorType& type_at(const Entry& entry, const std::vector<ValueId>& ids) {
  require(!ids.empty() && entry.values[ids[0]].type.rank() == 2 && entry.values[ids[0]].type.elements() > 0,
          "the entry {:?} does not take tokens and give logits", entry.name);
  return entry.values[ids[0]].type;
}

}  // namespace

Generation::Generation(std::shared_ptr<const Program> program, SessionOptions options)
    : program_(std::move(program)), session_(program_, std::move(options)) {
  require(capacity() > 0, "this program cannot generate; compile a decoder that takes a past with --kv-cache");
  const Entry& prefill = find_entry(*program_, "prefill");
  chunk_ = type_at(prefill, prefill.code.inputs);
  logits_ = Tensor(DType::F32, {chunk_.dim(0), type_at(prefill, prefill.code.outputs).dim(1)});
  lengths_.resize(chunk_.dim(0));
  reset();
}

void Generation::reset() {
  session_.reset();
  std::ranges::fill(lengths_, 0);
  std::memset(logits_.data(), 0, logits_.bytes());
}

const Tensor& Generation::feed(const std::vector<Ints>& rows) {
  require(std::ssize(rows) <= batch(), "there are {} prompts, but the program was compiled for a batch of {}",
          rows.size(), batch());
  for (size_t row = 0; row < rows.size(); ++row) {
    require(lengths_[row] + std::ssize(rows[row]) <= capacity(),
            "the cache is full: it holds {} tokens, and {} are needed; compile with a larger --kv-cache", capacity(),
            lengths_[row] + rows[row].size());
    for (const int64_t token : rows[row])
      require(token >= 0 && token < logits_.dim(1), "the token {} is not in the vocabulary of {}", token,
              logits_.dim(1));
  }
  Pending pending(rows.begin(), rows.end());
  pending.resize(batch());
  try {
    while (!std::ranges::all_of(pending, [](auto row) { return row.empty(); })) step(pending, step_length(pending));
  } catch (...) {
    std::ranges::fill(lengths_, 0);  // the session has dropped its state
    throw;
  }
  return logits_;
}

// A chunk is written at one position in all rows. It may run past the end of a row's text, but not into it.
int64_t Generation::step_length(const Pending& pending) const {
  const int64_t chunk = chunk_.dim(1), position = std::ranges::max(lengths_);
  int64_t longest = 0;
  for (int64_t row = 0; row < batch(); ++row) {
    if (!pending[row].empty() && lengths_[row] != position) return 1;
    longest = std::max(longest, std::ssize(pending[row]));
  }
  const bool pays = longest > 1 && longest * kChunkAdvantage > chunk;
  return pays && position % chunk == 0 && position + chunk <= capacity() ? chunk : 1;
}

void Generation::step(Pending& pending, int64_t length) {
  Ints tokens(batch() * length), positions, last;
  for (int64_t row = 0; row < batch(); ++row) {
    const int64_t count = std::min(length, std::ssize(pending[row]));
    std::copy_n(pending[row].begin(), count, tokens.begin() + row * length);
    // An idle row writes where its next token will; a full one has no use for its cache any more.
    positions.push_back(std::min(lengths_[row], capacity() - 1));
    last.push_back(std::max<int64_t>(count - 1, 0));
  }
  NamedTensors inputs{{"tokens", Tensor::from_ints(chunk_.dtype, {batch(), length}, tokens)}};
  if (length == 1) {
    inputs["position"] = Tensor::from_ints(DType::I64, {batch()}, positions);
  } else {
    inputs["position"] = Tensor::from_ints(DType::I64, {}, Ints{std::ranges::max(lengths_)});
    inputs["last"] = Tensor::from_ints(DType::I64, {batch()}, last);
  }
  const Tensors outputs = session_.run(inputs, length == 1 ? "decode" : "prefill");
  require(!outputs.empty() && outputs[0].shape() == logits_.shape(), "the entries' logits differ in shape");
  const Tensor logits = outputs[0].to(DType::F32);
  const int64_t width = logits.dim(1);
  for (int64_t row = 0; row < batch(); ++row) {
    if (pending[row].empty()) continue;
    std::copy_n(logits.data<float>() + row * width, width, logits_.data<float>() + row * width);
    pending[row] = pending[row].subspan(last[row] + 1);
    lengths_[row] += last[row] + 1;
  }
}

Ints most_likely(const Tensor& logits) {
  return evaluate({ops::argmax, {{attr::axis, logits.rank() - 1}}}, {&logits, 1})[0].ints();
}

}  // namespace tessel
