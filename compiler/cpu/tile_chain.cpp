// Kernels that only pass over memory: chains of elementwise ops and reductions, copies, padding and table lookups.

#include <algorithm>

#include "compiler/cpu/steps.h"
#include "compiler/cpu/tile_ops.h"
#include "runtime/core/error.h"

namespace tessel::cpu {
namespace {

/// A task's tiles fit in the first-level cache together.
constexpr int64_t kTileElements = 4096;
constexpr int64_t kWholeVectors = 64;

}  // namespace

Value tile_chain(const Chain& chain) {
  std::vector<Access> leaves = chain.leaf_accesses();
  Access result = Access::dense({}, chain.result.shape()).broadcast(chain.space);
  std::vector<Access*> all{&result};
  for (Access& leaf : leaves) all.push_back(&leaf);
  merge_axes(all, chain.space.size() - (chain.whole_rows ? 1 : 0));

  const Shape& space = result.shape;
  const int64_t widest = std::ranges::all_of(leaves, reads_as_vectors) ? kTileElements : kWholeVectors;
  const int64_t width = chain.whole_rows ? space.back() : even_block(space.back(), widest, kWholeVectors);
  Shape sizes = block_of({space.begin(), space.end() - 1}, kTileElements / width);
  sizes.push_back(width);

  const std::string_view kind = chain.ops.empty() ? "copy" : chain.whole_rows ? "reduction" : "elementwise";
  KernelBuilder kernel(*chain.result.op(), kind, chain.result.type());
  kernel.op().sources = chain.sources();
  const Box box = kernel.split_box(space, sizes);
  std::unordered_map<Value, Value> tiles;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Value tile = kernel.load(leaves[i], box);
    tiles[chain.leaves[i]] = reads_as_vectors(leaves[i]) || chain.ops.empty() ? tile : emit(ops::pack, {tile});
  }
  if (result.strides.back() == 0) sizes.back() = 1;
  kernel.store(result, box.starts, broadcast(chain.apply(std::move(tiles)), sizes));
  return kernel.op().result();
}

Value tile_gather(Op& op, const WeightPacker& packer) {
  const Value table = op.operand(0), indices = op.operand(1);
  if (table.rank() != 2 || op.attrs[attr::axis] != 0 || op.attrs.has(attr::dtype) || !is_kernel_float(table.type()) ||
      !suits_kernels(indices.type()))
    return {};
  const Weight tied = table.weight() ? packer.tied_to(table.weight()) : nullptr;
  const Value packed = tied ? Builder(op).constant(packer.pack(tied)) : Value();
  const int64_t count = indices.elements(), width = table.dim(1);

  KernelBuilder kernel(op, "gather", op.result().type());
  kernel.op().attrs.set({attr::indexed, fmt::format("axis 0 of {}", table.type())});
  const Value task = kernel.split(count);
  const Value picked = cast(reshape(kernel.load(Access::dense(indices, {count}), {{task}, {1}}), {}), DType::I64);
  const Value row = emit(ops::check_index, {picked}, {{attr::size, table.dim(0)}});
  Value tile;
  if (packed) {
    const Value panel = row / static_cast<double>(packer.panel());
    const Value column = row - panel * static_cast<double>(packer.panel());
    tile = kernel.load(Access::dense(packed, packed.shape()), {{panel, {}, column}, {1, width, 1}});
  } else {
    tile = kernel.load(Access::dense(table, table.shape()), {{row}, {1, width}});
  }
  kernel.store(Access::dense({}, {count, width}), {task}, cast(reshape(tile, {1, width}), table.dtype()));
  return kernel.op().result();
}

Value tile_pad(Op& op) {
  // An image is padded on two neighbouring axes, which one pass can do.
  const int64_t axis = op.attrs[attr::axis];
  if (!is_kernel_float(op.operand(0).type()) || op.attrs.has(attr::dtype)) return {};
  const Op* first = op.operand(0).only_user() ? op.operand(0).defined_by(ops::pad) : nullptr;
  const Op& outer = first && first->attrs[attr::axis] == axis - 1 && !first->attrs.has(attr::dtype) &&
                            first->operand(0).elements() > 0
                        ? *first
                        : op;
  const bool both = &outer != &op;
  const Value x = outer.operand(0);
  const Shape& shape = op.result().shape();
  const int64_t inner = element_count(std::span(shape).subspan(axis + 1));
  const int64_t height = both ? x.dim(axis - 1) : 1, rows = both ? shape[axis - 1] : 1;
  const int64_t width = x.dim(axis) * inner, before = op.attrs[attr::before] * inner, columns = shape[axis] * inner;
  const int64_t images = x.elements() / (height * width);
  if (columns < kWholeVectors) return {};
  const Access source = Access::dense(x, {images, height, width}), result = Access::dense({}, {images, rows, columns});

  KernelBuilder kernel(op, "pad", op.result().type());
  const Box box = kernel.split_box(result.shape, {1, 1});
  const auto put = [&](int64_t start, Value tile) {
    if (tile.elements() > 0) kernel.store(result, {box.starts[0], box.starts[1], kernel.index(start)}, tile);
  };
  const auto padding = [&](const Op& of, int64_t size) {
    return broadcast(kernel.scalar(x.dtype(), of.attrs[attr::value]), {1, 1, size});
  };
  put(0, padding(op, before));
  put(before + width, padding(op, columns - before - width));
  const Value row = rows > 1 ? box.starts[1] - static_cast<double>(outer.attrs[attr::before]) : kernel.index(0);
  const Value inside =
      emit(ops::and_, {emit(ops::greater_equal, {row, kernel.index(0)}), emit(ops::less, {row, kernel.index(height)})});
  kernel.when(inside, [&] {
    put(before, broadcast(kernel.load(source, {{box.starts[0], row}, {1, 1, width}}), {1, 1, width}));
  });
  kernel.when(emit(ops::not_, {inside}), [&] { put(before, padding(outer, width)); });
  return kernel.op().result();
}

}  // namespace tessel::cpu
