// Matrix products and convolutions. A task multiplies a block of rows by a few panels of columns, which stay in the
// second-level cache, and finishes each element with the rest of its chain before it is stored.

#include <algorithm>

#include "compiler/cpu/product_operands.h"
#include "compiler/cpu/steps.h"
#include "compiler/cpu/tile_ops.h"

namespace tessel::cpu {
namespace {

constexpr int64_t kMostRows = 132, kMostColumns = 64;
/// With fewer tasks than this, threads would end far apart, so the blocks are halved.
constexpr int64_t kFewTasks = 32;
constexpr int64_t kPanelBytes = 200 << 10;
/// Beyond this, the left operand is not read again for each block of columns.
constexpr int64_t kCachedRowBytes = 4 << 20;
/// Up to here, a product waits for memory, which delivers the most when several panels are read side by side.
constexpr int64_t kFewRows = 8, kStreams = 4;

class ProductTiler {
 public:
  ProductTiler(const Chain& chain, const WeightPacker& packer, int64_t head_size)
      : chain_(chain),
        operands_(operands_of(*chain.product, packer)),
        leaves_(chain.leaf_accesses()),
        panel_(packer.panel()),
        columns_(chain.space.back()),
        head_size_(head_size > 0 ? head_size : columns_),
        all_rows_(chain.result.elements() / columns_),
        kernel_(
            *chain.result.op(), chain.product->name(),
            {chain.result.dtype(), head_size > 0 ? Shape{columns_ / head_size, all_rows_, head_size} : chain.space}) {}

  Value build() {
    kernel_.op().sources = chain_.sources();
    result_ = Access::dense({}, joined({chain_.space.begin(), chain_.space.end() - 1}, {head_size_}));
    std::vector<Access*> all{&result_, &operands_.a, &operands_.b};
    for (Access& leaf : leaves_) all.push_back(&leaf);
    const size_t axes = merge_axes(all, chain_.space.size() - 1);
    const Shape rows(result_.shape.begin(), result_.shape.begin() + axes);
    depth_ = element_count(std::span(operands_.a.shape).subspan(axes));

    // A block of rows stays within one matrix of a batch.
    size_t batch_axes = axes;
    while (batch_axes > 0 && operands_.b.strides[batch_axes - 1] == 0) --batch_axes;
    const int64_t most_rows = all_rows_ * columns_ < kFewTasks * kMostRows * kMostColumns ? kMostRows / 2 : kMostRows;
    const Shape block = joined(Shape(batch_axes, 1), block_of({rows.begin() + batch_axes, rows.end()}, most_rows));
    const int64_t whole = columns_ / panel_, panels = panels_per_task(whole, block);
    const int64_t blocks = ceil_div(whole, panels), rest = columns_ % panel_;

    Value number;
    const bool rows_first = batch_axes == 0 && all_rows_ * depth_ * 4 <= kCachedRowBytes;
    if (!rows_first) number = kernel_.split(blocks + (rest > 0 ? 1 : 0));
    rows_ = kernel_.split_box(rows, block);
    if (rows_first) number = kernel_.split(blocks + (rest > 0 ? 1 : 0));
    if (!number) number = kernel_.index(0);

    const auto full_block = [&] {
      compute(minimum(number * static_cast<double>(panels), kernel_.index(whole - panels)), panels, panel_);
    };
    const auto last_columns = [&] { compute(kernel_.index(whole), 1, rest); };
    if (rest > 0 && whole > 0) {
      kernel_.when(emit(ops::less, {number, kernel_.index(blocks)}), full_block);
      kernel_.when(emit(ops::equal, {number, kernel_.index(blocks)}), last_columns);
    } else if (rest > 0) {
      last_columns();
    } else {
      full_block();
    }
    return kernel_.op().result();
  }

 private:
  /// Blocks overlap where they do not divide the panels, which must waste little. None may cross from head to head.
  int64_t panels_per_task(int64_t whole, const Shape& block) const {
    // Windows are copied again for each block of columns, so there the blocks are as wide as they may be.
    const int64_t columns = !is_matrix(block)
                                ? 2 * std::clamp(kPanelBytes / (4 * depth_), kMostColumns / 2, kMostColumns)
                                : std::min(kPanelBytes / (4 * depth_), kMostColumns);
    const int64_t most = element_count(block) <= kFewRows ? kStreams : columns / panel_;
    for (int64_t panels = std::min(most, whole); panels > 1; --panels)
      if (head_size_ < columns_ ? head_size_ % (panels * panel_) == 0
                                : (round_up(whole, panels) - whole) * 100 <= whole)
        return panels;
    return 1;
  }

  Box box(const Values& starts, const Shape& sizes) const {
    Box all{rows_.starts, joined(rows_.sizes, sizes)};
    all.starts.append_range(starts);
    return all;
  }

  Shape left_shape(const Shape& block) const {
    return joined(block, {operands_.a.shape.begin() + block.size(), operands_.a.shape.end()});
  }

  /// Whether a block of rows can be read in place, which the windows of a convolution seldom can.
  bool is_matrix(const Shape& block) const {
    return Access{{}, left_shape(block), operands_.a.strides}.reshaped({element_count(block), depth_}).has_value();
  }

  /// `[rows, depth]` in f32.
  Value left_tile() {
    const Shape shape = left_shape(rows_.sizes);
    Value tile = broadcast(kernel_.load(operands_.a, {rows_.starts, shape}), shape);
    if (tile.dtype() != DType::F32 || !is_matrix(rows_.sizes)) tile = emit(ops::pack, {cast(tile, DType::F32)});
    return reshape(tile, {element_count(rows_.sizes), depth_});
  }

  /// `[depth, panels, width]` of a right operand that is no weight.
  Value plain_tile(Value first_panel, int64_t panels, int64_t width) {
    const Shape flat{depth_, panels * width};
    const Box part = box({{}, first_panel * static_cast<double>(panel_)}, flat);
    Value tile = broadcast(kernel_.load(operands_.b, part), padded_to_rank(flat, std::ssize(part.sizes)));
    tile = cast(reshape(tile, flat), DType::F32);
    if (!has_few_rows() || !reads_as_vectors(operands_.b)) tile = emit(ops::pack, {tile});
    return reshape(tile, {depth_, panels, width});
  }

  /// `codes` is `[panels, depth / 2, width]`. The result is `[blocks, block / 2, 2, panels, width]`.
  Value decoded(Value codes, Value first_panel) {
    const int64_t panels = codes.dim(0), width = codes.dim(2), blocks = operands_.scales.dim(1);
    const auto by_block = [&](Value tile) {
      return transpose(reshape(tile, {panels, blocks, tile.dim(1) / blocks, 1, width}), {1, 2, 3, 0, 4});
    };
    const auto each = [&](Value weight) {
      if (weight.rank() == 0) return cast(reshape(kernel_.load(Access::dense(weight, {1}), {{}, {1}}), {}), DType::F32);
      return cast(by_block(kernel_.load(Access::of(weight), {{first_panel}, {panels, blocks, width}})), DType::F32);
    };
    const Value shifts = Builder::of(codes).constant(Tensor::from_ints(DType::U8, {2, 1, 1}, Ints{0, 4}));
    const Value numbers =
        emit(ops::bit_and, {emit(ops::shift_right, {by_block(codes), shifts}), scalar_like(codes, 15)});
    return (cast(numbers, DType::F32) - each(operands_.zeros)) * each(operands_.scales);
  }

  Value sums(Value first_panel, int64_t panels, int64_t width) {
    const Value left = left_tile();
    if (!operands_.packed) return emit(ops::dot, {left, plain_tile(first_panel, panels, width)});
    const Shape shape{panels, operands_.b.shape.end()[-2], width};
    const auto weights = [&](Value first) { return reshape(kernel_.load(operands_.b, box({first}, shape)), shape); };
    const Value mine = weights(first_panel);
    const Value upcoming =
        width == panel_ && !has_few_rows() ? weights(first_panel + static_cast<double>(panels)) : Value();

    // Narrow weights are widened in registers, or once for all the rows if those are many.
    if (!operands_.scales) {
      const bool once = mine.dtype() != DType::F32 && !has_few_rows();
      return emit(
          ops::dot,
          {left, cast(swap_axes(once ? emit(ops::pack, {cast(mine, DType::F32)}) : mine, 0, 1), DType::F32), upcoming});
    }
    const Value right = decoded(mine, first_panel);
    if (has_few_rows())
      return emit(ops::dot, {reshape(left, {left.dim(0), right.dim(0), right.dim(1), 2}), right, upcoming});
    return emit(ops::dot, {left, reshape(right, {depth_, panels, width}), upcoming});
  }

  bool has_few_rows() const { return element_count(rows_.sizes) <= kFewRows; }

  void compute(Value first_panel, int64_t panels, int64_t width) {
    const Shape shape{element_count(rows_.sizes), panels, width};
    const Value column = first_panel * static_cast<double>(panel_);
    std::unordered_map<Value, Value> tiles;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const Box part = box({column}, {panels * width});
      Value tile = kernel_.load(leaves_[i], part);
      if (tile.elements() > 1) {
        if (!reads_as_vectors(leaves_[i])) tile = emit(ops::pack, {tile});
        const bool one_row = tile.elements() == tile.dim(-1);
        tile = one_row ? reshape(tile, {1, panels, width}) : reshape(broadcast(tile, part.sizes), shape);
      } else {
        tile = reshape(tile, {});
      }
      tiles[chain_.leaves[i]] = tile;
    }
    const Value product = chain_.product->result();
    tiles[product] = cast(sums(first_panel, panels, width), product.dtype());

    // Counted in elements from the start of the result.
    Value start = column;
    if (head_size_ < columns_)
      start = column + column / static_cast<double>(head_size_) * static_cast<double>((all_rows_ - 1) * head_size_);
    start = start + kernel_.offset(result_, rows_.starts);
    kernel_.store({{}, shape, {head_size_, panel_, 1}}, {{}, {}, start}, chain_.apply(std::move(tiles)));
  }

  const Chain& chain_;
  ProductOperands operands_;
  std::vector<Access> leaves_;
  const int64_t panel_, columns_, head_size_, all_rows_;
  KernelBuilder kernel_;
  Access result_;
  int64_t depth_ = 0;
  Box rows_;
};

}  // namespace

Value tile_product(const Chain& chain, const WeightPacker& packer, int64_t head_size) {
  return ProductTiler(chain, packer, head_size).build();
}

}  // namespace tessel::cpu
