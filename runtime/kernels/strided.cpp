#include "runtime/kernels/strided.h"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/parallel.h"

namespace tessel {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Body>
void visit_bytes(int64_t bytes, Body&& body) {
  switch (bytes) {
    case 1: return body.template operator()<uint8_t>();
    case 2: return body.template operator()<uint16_t>();
    case 4: return body.template operator()<uint32_t>();
    default: return body.template operator()<uint64_t>();
  }
}

template <class T>
constexpr int kLanes = 16 / sizeof(T);

template <class T>
void fill(T* target, int64_t count, T value) {
  const hn::Full128<T> tag;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) hn::StoreU(hn::Set(tag, value), tag, target + i);
  for (; i < count; ++i) target[i] = value;
}

/// Transposes a square of 128-bit rows in registers: each round of interleaving moves one bit of the index.
template <class T>
HWY_INLINE void transpose_square(const T* source, int64_t source_stride, T* target, int64_t target_stride) {
  constexpr int kSide = kLanes<T>;
  const hn::Full128<T> tag;
  hn::Vec<decltype(tag)> rows[kSide], mixed[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) rows[i] = hn::LoadU(tag, source + i * source_stride);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) hn::StoreU(rows[i], tag, target + i * target_stride);
}

/// `target[row][column] = source[column][row]`.
template <class T>
void transpose_block(const T* source, int64_t source_stride, T* target, int64_t target_stride, int64_t rows,
                     int64_t columns) {
  constexpr int kSide = kLanes<T>;
  const int64_t whole_rows = rows - rows % kSide, whole_columns = columns - columns % kSide;
  for (int64_t row = 0; row < whole_rows; row += kSide)
    for (int64_t column = 0; column < whole_columns; column += kSide)
      transpose_square(source + column * source_stride + row, source_stride, target + row * target_stride + column,
                       target_stride);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
      target[row * target_stride + column] = source[column * source_stride + row];
}

}  // namespace

Strided::Strided(const Shape& shape, const Ints& strides) {
  int axes = 0;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (axes > 0 && strides[axis] == strides_[axes - 1] * sizes_[axes - 1]) {
      sizes_[axes - 1] *= shape[axis];
    } else {
      sizes_[axes] = shape[axis];
      strides_[axes++] = strides[axis];
    }
  }
  rank_ = std::max(axes, 1);
}

Strided Strided::broadcast(const Shape& from, const Shape& to) { return {to, broadcast_strides(from, std::ssize(to))}; }

template <class T>
void Strided::read_rows(const T* source, int64_t first, int64_t count, T* target) const {
  std::array<int64_t, kMaxRank> index;
  int64_t offset = 0;
  for (int axis = 0; axis < rank_; first /= sizes_[axis++]) {
    index[axis] = first % sizes_[axis];
    offset += index[axis] * strides_[axis];
  }
  const int64_t step = strides_[0];
  while (count > 0) {
    const int64_t run = std::min(count, sizes_[0] - index[0]);
    if (step == 1)
      std::memcpy(target, source + offset, run * sizeof(T));
    else if (step == 0)
      fill(target, run, source[offset]);
    else
      for (int64_t i = 0; i < run; ++i) target[i] = source[offset + i * step];
    target += run;
    count -= run;
    offset -= index[0] * step;
    index[0] = 0;
    for (int axis = 1; axis < rank_; ++axis) {
      offset += strides_[axis];
      if (++index[axis] < sizes_[axis]) break;
      offset -= strides_[axis] * sizes_[axis];
      index[axis] = 0;
    }
  }
}

/// Copies in cache-sized blocks that span the axis which is dense in the source and the one which is in the target.
template <class T>
void Strided::read_transposed(const T* source, int dense_axis, T* target) const {
  constexpr int64_t kBlock = 64;
  std::array<int64_t, kMaxRank> target_strides{1};
  for (int axis = 1; axis < rank_; ++axis) target_strides[axis] = target_strides[axis - 1] * sizes_[axis - 1];
  const int64_t rows = sizes_[dense_axis], columns = sizes_[0], row_stride = target_strides[dense_axis];
  const int64_t matrices = target_strides[rank_ - 1] * sizes_[rank_ - 1] / (rows * columns);
  const int64_t bands = ceil_div(rows, kBlock);

  parallel_for(matrices * bands, std::min(rows, kBlock) * columns, [&](int64_t first, int64_t last) {
    for (int64_t band = first; band < last; ++band) {
      const int64_t row = band % bands * kBlock;
      const T* from = source + row;
      T* to = target + row * row_stride;
      for (int64_t axis = 1, matrix = band / bands; axis < rank_; ++axis) {
        if (axis == dense_axis) continue;
        from += matrix % sizes_[axis] * strides_[axis];
        to += matrix % sizes_[axis] * target_strides[axis];
        matrix /= sizes_[axis];
      }
      for (int64_t column = 0; column < columns; column += kBlock)
        transpose_block(from + column * strides_[0], strides_[0], to + column, row_stride, std::min(kBlock, rows - row),
                        std::min(kBlock, columns - column));
    }
  });
}

void Strided::read(const std::byte* source, int64_t bytes, int64_t first, int64_t count, std::byte* target) const {
  visit_bytes(bytes, [&]<class T>() {
    read_rows(reinterpret_cast<const T*>(source), first, count, reinterpret_cast<T*>(target));
  });
}

void Strided::read_all(const std::byte* source, const Tensor& target) const {
  if (target.elements() == 0) return;
  const int64_t bytes = element_bytes(target.dtype());
  const int dense_axis = std::find(strides_.begin(), strides_.begin() + rank_, 1) - strides_.begin();
  if (strides_[0] > 1 && dense_axis < rank_)
    return visit_bytes(
        bytes, [&]<class T>() { read_transposed(reinterpret_cast<const T*>(source), dense_axis, target.data<T>()); });
  parallel_for(target.elements(), 1, [&](int64_t first, int64_t last) {
    read(source, bytes, first, last - first, target.data() + first * bytes);
  });
}

Ints broadcast_strides(const Shape& from, int64_t rank) {
  const Shape shape = padded_to_rank(from, rank);
  Ints strides = row_major_strides(shape);
  for (int64_t axis = 0; axis < rank; ++axis)
    if (shape[axis] == 1) strides[axis] = 0;
  return strides;
}

void transpose(const Tensor& x, const Ints& perm, const Tensor& result) {
  Strided(permuted(x.shape(), perm), permuted(row_major_strides(x.shape()), perm)).read_all(x.data(), result);
}

Tensor transposed(const Tensor& x, const Ints& perm) {
  Tensor result(x.dtype(), permuted(x.shape(), perm));
  transpose(x, perm, result);
  return result;
}

void broadcast(const Tensor& x, const Tensor& result) {
  Strided::broadcast(x.shape(), result.shape()).read_all(x.to(result.dtype()).data(), result);
}

void write_slice(const Tensor& part, int64_t axis, int64_t start, const Tensor& whole) {
  if (part.elements() == 0) return;
  const AroundAxis into(whole.shape(), axis);
  const int64_t step = into.inner * element_bytes(whole.dtype()), row = part.dim(axis) * step;
  parallel_for(into.outer, part.dim(axis) * into.inner, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      std::memmove(whole.data() + (i * into.size + start) * step, part.data() + i * row, row);
  });
}

}  // namespace tessel
