#include "backend/ttnn/entry_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "backend/report/report.h"
#include "backend/ttnn/calls.h"
#include "backend/ttnn/phases.h"
#include "backend/ttnn/python_text.h"
#include "runtime/core/error.h"
#include "runtime/ops/describe.h"

namespace tessel {
namespace {

using namespace python;
using Ids = std::span<const ValueId>;

class EntryWriter {
 public:
  EntryWriter(const Entry& entry, const Device& device, std::string_view suffix)
      : entry_(entry), device_(device), suffix_(suffix) {}

  std::string source() {
    const Phases phases = split_into_phases(entry_);

    write_function("upload", phases.upload);
    write_function("compute", phases.compute);
    write_function("download", phases.download);
    std::vector<std::string> bound;
    for (const auto& [input, position] : entry_.bound_inputs)
      bound.push_back(fmt::format("{}: {}", string_literal(input), position));
    text_ += fmt::format(
        "\n\nENTRIES[{1}] = Entry(\n    inputs=[\n{2}    ],\n    outputs=[\n{3}    ],\n    upload=upload{0},\n"
        "    compute=compute{0},\n    download=download{0},\n    why_no_trace={4},\n    bound={{{5}}},\n)\n",
        suffix_, string_literal(entry_.name), ports(entry_.input_names, entry_.code.inputs, entry_.bound_inputs),
        ports(entry_.output_names, entry_.code.outputs),
        phases.untraceable ? string_literal(describe(*phases.untraceable) + " needs the host") : "None",
        fmt::join(bound, ", "));
    return std::move(text_);
  }

 private:
  const TensorType& type(ValueId id) const { return entry_.values[id].type; }

  /// Variables are numbered like the files of `tessel run --dump-tensors`.
  std::string name(ValueId id) const {
    if (id == kAbsent) return "None";
    const std::optional<int32_t> weight = entry_.values[id].weight;
    return weight ? fmt::format("w[{}]", *weight) : fmt::format("v{}", id);
  }

  std::string names(Ids ids) const {
    return fmt::to_string(fmt::join(ids | std::views::transform([&](ValueId id) { return name(id); }), ", "));
  }

  std::string ports(std::span<const std::string> port_names, Ids ids,
                    std::span<const std::pair<std::string, int64_t>> bound = {}) const {
    std::string lines;
    int64_t position = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      while (std::ranges::contains(bound | std::views::values, position)) ++position;
      lines += fmt::format("        Port({}, {}, {}, position={}),\n", string_literal(port_names[i]),
                           numpy_dtype(type(ids[i]).dtype), literal(type(ids[i]).shape), position++);
    }
    return lines;
  }

  void write(std::string_view line) { text_ += statement(line, depth_); }

  void assign(Ids targets, const std::string& expression) {
    write(targets.empty() ? expression : fmt::format("{} = {}", names(targets), expression));
  }

  void write_function(std::string_view function, const Phase& phase) {
    text_ += "\n\n";
    write(fmt::format("def {}{}(card, w{}{}):", function, suffix_, phase.inputs.empty() ? "" : ", ",
                      names(phase.inputs)));
    ++depth_;
    own_.clear();
    handed_on_ = phase.outputs;
    for (const Instruction* op : phase.instructions) write_instruction(*op);
    write(fmt::format("return [{}]", names(phase.outputs)));
    --depth_;
  }

  void write_instruction(const Instruction& op) {
    write_comment(op);
    if (op.body)
      write_loop(op);
    else if (op.is(ops::load_state))
      assign(op.results, fmt::format("card.state[{}]", string_literal(op.attrs[attr::name])));
    else if (op.is(ops::store_state))
      write(fmt::format("card.state[{}] = {}", string_literal(op.attrs[attr::name]), name(op.operands[0])));
    else
      assign(op.results, with_context([&] { return describe(op); }, [&] { return call(op); }));
    own_.insert(op.results.begin(), op.results.end());
    if (op.attrs[attr::view]) viewing_.insert(op.results.begin(), op.results.end());
    write_frees(op);
  }

  void write_comment(const Instruction& op) {
    std::string comment = "#";
    for (const std::string& source : op.sources) comment += " " + string_literal(source);
    if (!op.results.empty()) comment += fmt::format(" -> {}", type(op.results[0]));
    text_ += fmt::format("{:{}}{}\n", "", 4 * depth_, comment);
  }

  std::string call(const Instruction& op) const {
    std::vector<const TensorType*> operands;
    std::vector<std::string> variables;
    for (ValueId id : op.operands) {
      operands.push_back(id == kAbsent ? nullptr : &type(id));
      variables.push_back(name(id));
    }
    Types results;
    for (ValueId id : op.results) results.push_back(type(id));
    PythonCall call{op, operands, results, variables};
    if (!runs_on_device(op, entry_)) return numpy_call(call);
    const auto is_fixed = [&](ValueId id) { return id == kAbsent || entry_.values[id].weight; };
    if (!op.results.empty() && std::ranges::all_of(op.operands | std::views::drop(1), is_fixed))
      call.site = string_literal(name(op.results[0]) + std::string(suffix_));
    return ttnn_call(call, device_);
  }

  void write_loop(const Instruction& loop) {
    const Sequence& body = *loop.body;
    const Ids carried = Ids(body.inputs).subspan(1);
    if (!carried.empty()) assign(carried, names(Ids(loop.operands).subspan(1)));
    write(fmt::format("for {} in count_to({}):", name(body.inputs[0]), name(loop.operands[0])));
    ++depth_;
    for (const Instruction& op : body.instructions) write_instruction(op);
    carried.empty() ? write("pass") : assign(carried, names(body.outputs));
    --depth_;
    if (!carried.empty()) assign(loop.results, names(carried));
  }

  /// TTNN frees a buffer only through its last reference, so the views of it go first.
  void write_frees(const Instruction& op) {
    std::vector<ValueId> views, owners;
    for (ValueId id : op.frees)
      if (type(id).layout.on_device() && own_.contains(id) && !std::ranges::contains(handed_on_, id))
        (viewing_.contains(id) ? views : owners).push_back(id);
    if (!views.empty()) write("del " + names(views));
    for (ValueId id : owners) write(fmt::format("ttnn.deallocate({}, force=False)", name(id)));
  }

  const Entry& entry_;
  const Device& device_;
  std::string_view suffix_;
  // A function frees what it makes and keeps to itself. The rest goes with its last reference.
  std::set<ValueId> own_, viewing_;
  Ids handed_on_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace

std::string entry_source(const Entry& entry, const Device& device, std::string_view suffix) {
  return EntryWriter(entry, device, suffix).source();
}

}  // namespace tessel
