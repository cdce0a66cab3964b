#include "compiler/tenstorrent/lower/window_forms.h"

#include "compiler/ops/build.h"

namespace tessel {
namespace {

/// A window attribute of a one-dimensional op, as that of an image with one row.
Ints two_entries(Ints values, int64_t neutral) {
  values.insert(values.begin(), 2 - values.size(), neutral);
  return values;
}

}  // namespace

Ints spatial_sizes(Value x) { return two_entries({x.shape().begin() + 2, x.shape().end()}, 1); }

Attributes window_attributes(const Op& op) {
  const Ints image = spatial_sizes(op.operand(0));
  Attributes attrs{{attr::image, Ints{op.operand(0).dim(0), image[0], image[1]}}};
  for (const auto& name : {attr::kernel, attr::strides, attr::dilations})
    if (op.attrs.has(name)) attrs.set({name, two_entries(op.attrs[name], 1)});
  for (const auto& name : {attr::pads_before, attr::pads_after}) attrs.set({name, two_entries(op.attrs[name], 0)});
  if (op.is(ops::conv)) attrs.set({attr::groups, op.attrs[attr::groups]});
  if (op.attrs[attr::count_pads]) attrs.set({attr::count_pads, 1});
  return attrs;
}

bool windows_tile_image(const Op& conv) {
  const Attributes attrs = window_attributes(conv);
  const Ints kernel = spatial_sizes(conv.operand(1)), &dilations = attrs[attr::dilations], none{0, 0};
  const bool dense = (kernel[0] == 1 || dilations[0] == 1) && (kernel[1] == 1 || dilations[1] == 1);
  return attrs[attr::groups] == 1 && attrs[attr::strides] == kernel && dense && attrs[attr::pads_before] == none &&
         attrs[attr::pads_after] == none;
}

bool is_pointwise(const Op& conv) {
  const Value weight = conv.operand(1);
  return weight.elements() == weight.dim(0) * weight.dim(1) && element_count(conv.attrs[attr::strides]) == 1 &&
         conv.result().elements() * conv.operand(0).dim(1) == conv.operand(0).elements() * conv.result().dim(1);
}

double share_of_grouped_limit(const Op& op) {
  constexpr double kMostChannels = 1024;
  return op.attrs[attr::groups] > 1 ? std::max(op.operand(0).dim(1), op.result().dim(1)) / kMostChannels : 0;
}

Value with_bias_and_activation(Value x, const Op& conv) {
  Shape channels(x.rank(), 1);
  channels[1] = x.dim(1);
  if (conv.operand(2)) x = x + reshape(conv.operand(2), channels);
  return conv.attrs.has(attr::activation) ? emit(conv.attrs[attr::activation], {x}) : x;
}

Value combine_in_pairs(OpType name, Values parts) {
  for (size_t i = 0; i + 1 < parts.size(); i += 2) parts.push_back(emit(name, {parts[i], parts[i + 1]}));
  return parts.back();
}

}  // namespace tessel
