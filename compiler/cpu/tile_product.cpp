// Matrix products and convolutions. A task multiplies a block of rows by a few panels of columns, which stay in the
// second-level cache, and finishes each element with the rest of its chain before it is stored.

#include <algorithm>
#include <cstdlib>

#include "compiler/cpu/steps.h"

namespace tessel::cpu {
namespace {

int64_t knob(const char* name, int64_t value) { return getenv(name) ? atol(getenv(name)) : value; }
const int64_t kMostRows = knob("MC", 132);
const int64_t kMostColumns = knob("NC", 128);
const int64_t kPanelBytes = knob("PB", 200) << 10;
const int64_t kDepth = knob("KC", 1024);
/// Beyond this, the left operand is not read again for each block of columns.
const int64_t kCachedRowBytes = knob("AB", 4) << 20;
/// Up to here, the right operand is used too few times to be worth copying.
constexpr int64_t kFewRows = 8;

/// Both operands start with the axes of the result's rows. `a` goes on with the axes of the depth, and `b` with the
/// depth and the columns, or with the three axes of a packed weight.
struct Operands {
  Access a, b;
  bool packed = false;
};

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// The windows of a channels-last image, as `[N, positions..., taps..., C]`.
Access windows_of(const Op& conv) {
  const Access image = Access::of(conv.operand(0));
  Access windows{image.source, conv.result().shape(), image.strides, image.offset};
  windows.shape.pop_back();
  windows.strides.pop_back();
  for (size_t axis = 1; axis + 1 < image.shape.size(); ++axis) {
    windows.strides[axis] *= conv.attrs.ints("strides")[axis - 1];
    windows.shape.push_back(conv.operand(1).dim(axis + 1));
    windows.strides.push_back(image.strides[axis] * conv.attrs.ints("dilations")[axis - 1]);
  }
  windows.shape.push_back(image.shape.back());
  windows.strides.push_back(image.strides.back());
  return windows;
}

Operands operands_of(Op& product, const WeightPacker& packer) {
  Builder builder(product);
  const Shape rows(product.result().shape().begin(), product.result().shape().end() - 1);
  const int64_t columns = product.result().dim(-1);
  Value b = product.operand(1);
  Operands operands;
  if (product.is("conv")) {
    operands.a = windows_of(product);
    const Weight taps_last = lazily("reshape", b.weight(), {{"shape", Ints{columns, b.dim(1), b.elements() / columns / b.dim(1)}}});
    b = builder.constant(lazily("reshape", lazily("transpose", taps_last, {{"perm", Ints{2, 1, 0}}}),
                                {{"shape", Ints{b.elements() / columns, columns}}}));
  } else {
    operands.a = Access::of(product.operand(0)).broadcast(joined(rows, {product.operand(0).dim(-1)}));
  }
  if (product.attrs.flag("transpose_b"))
    b = swap_axes(b, -1, -2);
  else if (b.weight())
    operands.packed = true, b = builder.constant(packer.pack(b.weight()));

  // Every row of one matrix meets the same `b`.
  const size_t own = operands.packed ? 3 : 2;
  Access right = Access::of(b);
  right.shape.insert(right.shape.end() - own, right.shape.size() > own ? 1 : 0, 1);
  right.strides.insert(right.strides.end() - own, right.shape.size() - right.strides.size(), 0);
  operands.b = right.broadcast(joined(rows, {right.shape.end() - own, right.shape.end()}));
  return operands;
}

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
        kernel_(*chain.result.op(), chain.product->name(),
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
    const Shape block = joined(Shape(batch_axes, 1), block_of({rows.begin() + batch_axes, rows.end()}, kMostRows));
    const int64_t whole = columns_ / panel_, panels = panels_per_task(whole, element_count(block));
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
      kernel_.when(emit("less", {number, kernel_.index(blocks)}), full_block);
      kernel_.when(emit("equal", {number, kernel_.index(blocks)}), last_columns);
    } else {
      rest > 0 ? last_columns() : full_block();
    }
    return kernel_.op().result();
  }

 private:
  /// Blocks overlap where they do not divide the panels, which must waste little. None may cross from head to head.
  int64_t panels_per_task(int64_t whole, int64_t rows) const {
    const int64_t depth = depth_ / depth_blocks(rows);
    const int64_t most = rows <= kFewRows ? 4 : std::min(kPanelBytes / (4 * depth), kMostColumns) / panel_;
    for (int64_t panels = std::min(most, whole); panels > 1; --panels)
      if (head_size_ < columns_ ? head_size_ % (panels * panel_) == 0 : (round_up(whole, panels) - whole) * 100 <= whole)
        return panels;
    return 1;
  }

  int64_t depth_blocks(int64_t rows) const {
    for (int64_t blocks = ceil_div(depth_, kDepth); rows > kFewRows && blocks <= 2 * depth_ / kDepth; ++blocks)
      if (depth_ % blocks == 0) return blocks;
    return 1;
  }

  Box box(const Values& starts, const Shape& sizes) const {
    Box all{rows_.starts, joined(rows_.sizes, sizes)};
    all.starts.insert(all.starts.end(), starts.begin(), starts.end());
    return all;
  }

  /// `[rows, depth]` in f32. The windows of a convolution are copied to make it so.
  Value left_tile() {
    const Access& a = operands_.a;
    const Box part = box({}, {a.shape.begin() + rows_.sizes.size(), a.shape.end()});
    const Value tile = broadcast(kernel_.load(a, part), part.sizes);
    const Shape flat{element_count(rows_.sizes), depth_};
    if (tile.dtype() == DType::F32 && Access{{}, part.sizes, a.strides}.reshaped(flat)) return reshape(tile, flat);
    return reshape(emit("pack", {cast(tile, DType::F32)}), flat);
  }

  Value sums(Value first_panel, int64_t panels, int64_t width) {
    const int64_t rows = element_count(rows_.sizes), blocks = depth_blocks(rows), depth = depth_ / blocks;
    const Value left = left_tile();
    const Access& b = operands_.b;
    const Shape shape{depth, panels, width};
    if (!operands_.packed) {
      const Shape whole{depth_, panels * width};
      const Box part = box({{}, first_panel * static_cast<double>(panel_)}, whole);
      Value right = reshape(broadcast(kernel_.load(b, part), padded_to_rank(whole, part.sizes.size())), whole);
      right = cast(right, DType::F32);
      if (rows > kFewRows || !reads_as_vectors(b)) right = emit("pack", {right});
      return emit("dot", {left, reshape(right, {depth_, panels, width})});
    }
    const auto weights = [&](Value first, int64_t count) { return kernel_.load(b, box({first}, {count, depth_, width})); };
    const Value mine = reshape(weights(first_panel, panels), {panels, depth_, width});
    const Value upcoming = width == panel_ && knob("PF", 1) ? weights(first_panel + static_cast<double>(panels), panels) : Value();
    if (mine.dtype() != DType::F32 && rows > kFewRows)
      return emit("dot", {left, swap_axes(emit("pack", {cast(mine, DType::F32)}), 0, 1), upcoming});
    if (blocks == 1) return emit("dot", {left, cast(swap_axes(mine, 0, 1), DType::F32), upcoming});
    Value total;
    for (int64_t i = 0; i < blocks; ++i) {
      const Value part = emit("dot", {slice(left, 1, i * depth, depth), slice(swap_axes(mine, 0, 1), 0, i * depth, depth), {}});
      total = total ? emit("pack", {total}) + part : part;
    }
    return total;
  }

  void compute(Value first_panel, int64_t panels, int64_t width) {
    const Shape shape{element_count(rows_.sizes), panels, width};
    const Value column = first_panel * static_cast<double>(panel_);
    std::unordered_map<Value, Value> tiles;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const Box part = box({column}, {panels * width});
      Value tile = kernel_.load(leaves_[i], part);
      if (tile.elements() > 1) {
        if (!reads_as_vectors(leaves_[i])) tile = emit("pack", {tile});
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
    for (size_t axis = 0; axis < rows_.starts.size(); ++axis)
      if (rows_.starts[axis]) start = start + rows_.starts[axis] * static_cast<double>(result_.strides[axis]);
    kernel_.store({{}, shape, {head_size_, panel_, 1}}, {{}, {}, start}, chain_.apply(std::move(tiles)));
  }

  const Chain& chain_;
  Operands operands_;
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
