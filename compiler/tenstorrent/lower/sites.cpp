#include "compiler/tenstorrent/lower/sites.h"

#include <ranges>
#include <unordered_set>

#include "compiler/tenstorrent/lower/device_forms.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

bool is_index_arithmetic(const Op& op) {
  const auto is_index = [](Value x) { return !x || !is_float(x.dtype()) || (x.weight() && x.elements() == 1); };
  return op.results().size() == 1 && op.result().elements() <= kMaxHostElements &&
         std::ranges::all_of(op.operands(), is_index);
}

/// The device would move mostly the padding of tiles, while the host has to go through an input once anyway.
bool rearranges_narrow_input(const Op& op) {
  const auto is_narrow = [](Value x) { return x.elements() > kTile * kTile && x.dim(-1) < kTile; };
  if (op.is(ops::transpose) && (is_narrow(op.operand(0)) || is_narrow(op.result()))) return true;
  if (op.is(ops::pad) && op.attrs[attr::axis] == op.result().rank() - 1 && is_narrow(op.operand(0))) return true;
  if (op.is(ops::slice) && op.attrs[attr::axis] == op.result().rank() - 2 && is_narrow(op.operand(0))) return true;
  // What leads up to such an op stays on the host with it.
  if (!moves_data(op) || op.is(ops::broadcast) || op.result().users().empty()) return false;
  const auto& users = op.result().users();
  const auto is_piece = [&](const Op* user) { return users.size() == 1 || user->is(ops::slice); };
  return std::ranges::all_of(users, [&](const Op* user) { return is_piece(user) && rearranges_narrow_input(*user); });
}

/// Indices do not count, as they are checked on their way to the device.
bool may_exceed_i32(const Op& op, const Ranges& ranges) {
  const auto is_wide = [&](Value x) { return x && is_integer(x.dtype()) && !ranges.fits(x, DType::I32); };
  if (std::ranges::any_of(op.results(), is_wide)) return true;
  if (is_gather(op) || is_layer(op) || writes_cache(op) || op.is(ops::embedding)) return false;
  // The bounds of a clamp are often the limits of the type, which saturate harmlessly.
  const bool clamps = op.is(ops::minimum, ops::maximum);
  return std::ranges::any_of(op.operands(), [&](Value x) { return !(clamps && x.weight()) && is_wide(x); });
}

std::string_view why_on_host(const Op& op, bool from_host, const Ranges& ranges, const Device& device) {
  if (const std::string_view why = why_no_device_form(op); !why.empty()) return why;
  if (may_exceed_i32(op, ranges)) return "its integers may not fit in the device's 32 bits";
  // The others can work in rows, as a broadcast does of what the device has made, or have no host form in an export.
  if (!op.has(OpDef::kElementwise) && !is_reduction(op) && !(op.is(ops::broadcast) && from_host) &&
      !op.is(ops::slice, ops::concat, ops::pad, ops::matmul, ops::linear, ops::softmax, ops::cumsum))
    return {};
  Values tensors = op.operands();
  tensors.push_back(op.result());
  return padding_fills_dram(tensors, device) ? "the padding of its tiles would fill the card" : "";
}

void collect_reads(Op& op, const Block& outer, std::vector<std::pair<Op*, size_t>>& reads) {
  for (size_t i = 0; i < op.operands().size(); ++i)
    if (op.operand(i) && &op.operand(i).block() == &outer) reads.emplace_back(&op, i);
  for (Op* inner = op.body ? op.body->first() : nullptr; inner; inner = inner->next())
    collect_reads(*inner, outer, reads);
}

}  // namespace

std::vector<std::pair<Op*, size_t>> reads_of(Op& op) {
  std::vector<std::pair<Op*, size_t>> reads;
  collect_reads(op, op.block(), reads);
  return reads;
}

std::unordered_map<const Op*, Site> choose_sites(const Block& block, const Ranges& ranges, const Exactness& exactness,
                                                 const Device& device, Remarks& remarks) {
  const std::vector<Op*> ops = block.ops();
  std::unordered_map<const Op*, Site> sites;
  for (Op* op : ops) {
    bool early = !op->has(OpDef::kStateful), from_host = true;
    for (const auto [reader, index] : reads_of(*op))
      if (const Op* producer = reader->operand(index).op()) {
        early &= sites[producer] == Site::HostBefore;
        from_host &= sites[producer] != Site::Device;
      }
    const bool free_on_host = op->weight || (from_host && op->is(ops::reshape, ops::cast)) ||
                              (early && (is_index_arithmetic(*op) || rearranges_narrow_input(*op)));
    const auto too_coarse = exactness.on_host.find(op);
    const bool needs_host = too_coarse != exactness.on_host.end();
    const std::string_view why = free_on_host ? ""
                                 : needs_host ? std::string_view(too_coarse->second)
                                              : why_on_host(*op, from_host, ranges, device);
    if (!why.empty()) remarks.push_back(fmt::format("{} runs on the host, because {}", describe(*op), why));
    sites[op] = !free_on_host && !needs_host && why.empty() ? Site::Device
                : early                                     ? Site::HostBefore
                                                            : Site::HostBetween;
  }

  std::unordered_set<const Op*> needed_earlier;
  for (Op* op : ops | std::views::reverse) {
    Site& site = sites[op];
    const bool can_wait = !needed_earlier.contains(op) && !op->body && !op->has(OpDef::kStateful);
    if (can_wait && (site == Site::HostBetween || (site == Site::Device && op->is(ops::reshape))))
      site = Site::HostAfter;
    if (site == Site::HostAfter) continue;
    for (const auto [reader, index] : reads_of(*op)) needed_earlier.insert(reader->operand(index).op());
  }
  return sites;
}

}  // namespace tessel
