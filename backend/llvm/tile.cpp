#include "backend/llvm/tile.h"

#include "backend/llvm/formulas.h"

namespace tessel::codegen {

std::vector<Lanes> Lanes::split(int64_t most) const {
  std::vector<Lanes> parts;
  for (int64_t done = 0; done < count; done += most) {
    parts.push_back({first, std::min(most, count - done)});
    parts.back().first.back().constant += done;
  }
  return parts;
}

int64_t Tile::stride(size_t back) const {
  return back > shape.size() || shape[shape.size() - back] == 1 ? 0 : strides[shape.size() - back];
}

Num Tile::address(const Index& index) const {
  Num at = pointer;
  int64_t offset = 0;
  for (size_t back = std::min(index.size(), shape.size()); back > 0; --back) {
    const Position& position = index[index.size() - back];
    const int64_t bytes = stride(back) * element_bytes(dtype);
    if (position.variable.value && bytes != 0) at = advance(at, position.variable * bytes);
    offset += position.constant * bytes;
  }
  return offset == 0 ? at : advance(at, offset);
}

Num Tile::read(const Lanes& lanes) const {
  const Num first = address(lanes.first);
  const int64_t step = lanes.count == 1 ? 0 : stride(lanes.across_rows ? 2 : 1);
  if (step == 0 || step == 1) return from_memory(load(first, memory_type(dtype), step == 0 ? 1 : lanes.count), dtype);
  LLVMValueRef gathered = LLVMGetPoison(LLVMVectorType(memory_type(dtype), lanes.count));
  for (int64_t lane = 0; lane < lanes.count; ++lane) {
    const Num element = load(advance(first, lane * step * element_bytes(dtype)), memory_type(dtype));
    gathered = LLVMBuildInsertElement(builder(), gathered, element.value, Num(lane).value, "");
  }
  return from_memory(gathered, dtype);
}

void Tile::write(const Index& first, Num values) const { store(address(first), to_memory(values, dtype)); }

Nums for_steps(int64_t first, int64_t count, int64_t step, const Nums& initial,
               const std::function<Nums(Position, const Nums&)>& body) {
  return loop(count, initial, [&](Num counter, const Nums& carried) {
    return body({count == 1 ? Num() : step == 1 ? counter : counter * step, first}, carried);
  });
}

void for_pieces(int64_t size, int64_t step, const std::function<void(Position, int64_t)>& body) {
  for_steps(0, size / step, step, {}, [&](Position start, const Nums&) {
    body(start, step);
    return Nums();
  });
  if (size % step != 0) body({.constant = size - size % step}, size % step);
}

void for_indices(std::span<const int64_t> shape, const std::function<void(Index)>& body) {
  if (shape.empty()) return body({});
  for_indices(shape.first(shape.size() - 1), [&](Index index) {
    for_pieces(shape.back(), 1, [&](Position position, int64_t) {
      index.push_back(position);
      body(index);
    });
  });
}

Prefetch::Prefetch(const Tile& tile, Num cell)
    : cell_(cell), bytes_(element_count(tile.shape) * element_bytes(tile.dtype)) {
  store(cell_, tile.pointer);
}

void Prefetch::step(int64_t calls) const {
  if (bytes_ == 0) return;
  // Memory delivers the most when several streams are read side by side.
  const int64_t streams = bytes_ / calls >= kCacheLine ? 4 : 1;
  const int64_t share = std::min(ceil_div(bytes_ / streams, calls), 8 * kCacheLine);
  const Num next = load(cell_, pointer_type());
  const auto flag = [](int number) { return constant(integer_type(32), number); };
  for (int64_t at = 0; at < share; at += kCacheLine)
    for (int64_t stream = 0; stream < streams; ++stream)
      intrinsic("llvm.prefetch", {advance(next, at + stream * (bytes_ / streams)), /*write=*/flag(0),
                                  /*locality=*/flag(2), /*data=*/flag(1)});
  store(cell_, advance(next, share));
}

}  // namespace tessel::codegen
