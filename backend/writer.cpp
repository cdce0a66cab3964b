#include "backend/writer.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "backend/flatbuffer.h"
#include "backend/output_file.h"
#include "backend/weight_parts.h"
#include "runtime/core/error.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/strided.h"

namespace tessel {
namespace {

/// Small enough for a slab and its intermediates to stay in cache.
constexpr int64_t kSlabElements = 1 << 17;
/// Less work than this is done before another thread would have started.
constexpr int64_t kJobElements = 1 << 20;
/// The work in flight at once, which bounds both the slabs in memory and the source pages between two releases.
constexpr int64_t kBatchElements = 1 << 25;

/// Consecutive elements of one weight.
struct Slab {
  size_t weight = 0;
  int64_t first = 0;
  Box box;
  PartCost cost;
};

std::vector<Slab> cut(const Weight& weight, size_t index, int64_t elements_per_slab) {
  const Shape& shape = weight->type.shape;
  const Ints strides = row_major_strides(shape);
  std::vector<Slab> slabs;
  for (int64_t first = 0; first < weight->type.elements(); first += element_count(slabs.back().box.size)) {
    Box box;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      box.start.push_back(first / strides[axis] % shape[axis]);
      box.size.push_back(std::clamp<int64_t>(elements_per_slab / strides[axis], 1, shape[axis] - box.start[axis]));
    }
    slabs.push_back({index, first, box, part_cost(weight, box)});
  }
  return slabs;
}

int64_t work(std::span<const Slab> slabs) {
  int64_t elements = 0;
  for (const Slab& slab : slabs) elements += slab.cost.elements;
  return elements;
}

/// The smallest slabs that repeat little work between them.
std::vector<Slab> slabs_of(const Weight& weight, size_t index) {
  const int64_t at_once = part_cost(weight, {Ints(weight->type.rank()), weight->type.shape}).elements;
  for (int64_t elements = kSlabElements;; elements *= 2) {
    std::vector<Slab> slabs = cut(weight, index, elements);
    if (work(slabs) <= at_once + at_once / 2) return slabs;
  }
}

void collect_files(const Weight& weight, std::set<const MappedFile*>& files) {
  if (!weight) return;
  if (const auto* range = std::get_if<FileRange>(&weight->content)) files.insert(range->file.get());
  if (const auto* computation = std::get_if<Computation>(&weight->content))
    for (const Weight& operand : computation->operands) collect_files(operand, files);
}

/// A slab of a transposed weight spans many rows. Made from tiles, its intermediates still stay in cache.
Tensor read_slab(const Weight& weight, const Slab& slab) {
  const int64_t elements = element_count(slab.box.size);
  if (elements <= kSlabElements) return read_part(weight, slab.box);
  const int64_t columns = slab.box.size.back(), tiles = ceil_div(elements, kSlabElements);
  Box tile = slab.box;
  tile.size.back() = std::min(round_up(ceil_div(columns, tiles), kTile), columns);
  if (part_cost(weight, tile).elements * ceil_div(columns, tile.size.back()) > 2 * slab.cost.elements)
    return read_part(weight, slab.box);

  const Tensor whole(weight->type.dtype, slab.box.size);
  for (int64_t done = 0; done < columns; done += tile.size.back()) {
    tile.start.back() = slab.box.start.back() + done;
    tile.size.back() = std::min(tile.size.back(), columns - done);
    write_slice(read_part(weight, tile), whole.rank() - 1, done, whole);
  }
  return whole;
}

void write_slabs(std::span<const Slab> slabs, const Assembly& assembly, const Ints& offsets, const OutputFile& file) {
  // Slabs differ much in size, so each thread takes the next one rather than those of its own range.
  std::atomic<size_t> next = 0;
  parallel_for(std::min(std::ssize(slabs), ceil_div(work(slabs), kJobElements)), kJobElements, [&](int64_t, int64_t) {
    for (size_t index = next++; index < slabs.size(); index = next++) {
      const Slab& slab = slabs[index];
      const Weight& weight = assembly.weights[slab.weight];
      const Tensor part = with_context([&] { return fmt::format("computing the weight {:?}", weight->name); },
                                       [&] { return read_slab(weight, slab); });
      file.write(offsets[slab.weight] + slab.first * element_bytes(part.dtype()),
                 {part.data<char>(), static_cast<size_t>(part.bytes())});
    }
  });
}

}  // namespace

void write_program(const Assembly& assembly, const std::string& path, const std::function<void(double)>& progress) {
  const ProgramImage image = encode_program(assembly.program);
  OutputFile file(path, image.file_bytes);
  file.write(0, image.flatbuffer);

  std::vector<Slab> slabs;
  for (size_t i = 0; i < assembly.weights.size(); ++i)
    std::ranges::move(slabs_of(assembly.weights[i], i), std::back_inserter(slabs));

  std::set<const MappedFile*> sources;
  int64_t unreleased = 0;
  for (size_t begin = 0, end = 0, batch = 0; end < slabs.size();) {
    const Slab& slab = slabs[end++];
    if (slab.first == 0 || sources.empty()) collect_files(assembly.weights[slab.weight], sources);
    batch += slab.cost.elements;
    unreleased += slab.cost.elements;
    // The next slab of a transposed weight would only fault the same pages in again.
    const bool rereads = slab.cost.scattered && end < slabs.size() && slabs[end].weight == slab.weight;
    const bool release = unreleased >= kBatchElements && !rereads;
    if (batch < kBatchElements && !release && end < slabs.size()) continue;

    write_slabs(std::span(slabs).subspan(begin, end - begin), assembly, image.weight_offsets, file);
    if (progress) progress(static_cast<double>(end) / static_cast<double>(slabs.size()));
    begin = end;
    batch = 0;
    if (!release) continue;
    for (const MappedFile* source : std::exchange(sources, {})) source->release_pages();
    unreleased = 0;
  }
  file.commit();
}

}  // namespace tessel
