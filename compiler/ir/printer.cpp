#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/ir/records.h"
#include "compiler/ir/scanner.h"
#include "compiler/ir/text.h"

namespace tessel {
namespace {

/// With a point or an exponent, which tells it from an integer.
std::string real_text(double value) {
  std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string attributes_text(const Attributes& attrs) {
  std::vector<std::string> items;
  for (const auto& [name, value] : attrs) {
    std::string text;
    if (const auto* integer = std::get_if<int64_t>(&value)) text = std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value)) text = real_text(*real);
    if (const auto* ints = std::get_if<Ints>(&value)) text = to_string(*ints);
    if (const auto* string = std::get_if<std::string>(&value)) text = quote(*string);
    items.push_back(fmt::format("{} = {}", name, text));
  }
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

std::string quoted_list(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + quote(name);
  return text;
}

/// Numbers where they are few and say all; bytes otherwise.
std::string data_text(const Tensor& values) {
  const DType dtype = values.dtype();
  if (values.elements() <= kSmallElements && dtype <= DType::U32 && dtype != DType::BFP8 && dtype != DType::BFP4) {
    if (!is_float(dtype)) return to_string(values.ints());
    const std::vector<double> reals = values.reals();
    if (std::ranges::none_of(reals, [](double real) { return std::isnan(real); })) {
      if (dtype == DType::F64) return fmt::format("[{}]", fmt::join(reals, ","));
      return fmt::format("[{}]", fmt::join(std::vector<float>(reals.begin(), reals.end()), ","));
    }
  }
  return fmt::format("hex \"{:02x}\"", fmt::join(std::span(values.data<uint8_t>(), values.bytes()), ""));
}

class Printer {
 public:
  std::string print(const Module& module) {
    Attributes header{{"stage", module.stage}};
    Options::for_each(module.options, [&](std::string_view name, const auto& field) {
      if (field != std::decay_t<decltype(field)>()) header.set({name, field});
    });
    write(declarations_, "module {}\n", attributes_text(header));
    for (const State& state : module.states) write(declarations_, "state {} : {}\n", quote(state.name), state.type);
    for (const Function& function : module.entries)
      for (const Op* op : function.all_ops()) count_uses(op->weight);
    for (const Function& function : module.entries) print(function);
    return declarations_ + code_;
  }

  std::string print(const Block& block) {
    code_ = arguments_text(block, {});
    print(block, "");
    return declarations_ + code_;
  }

 private:
  template <class... Args>
  static void write(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
    text += fmt::format(format, std::forward<Args>(args)...);
  }

  void count_uses(const Weight& weight) {
    if (!weight || uses_[weight.get()]++ > 0) return;
    if (const auto* computation = std::get_if<Computation>(&weight->content))
      for (const Weight& operand : computation->operands) count_uses(operand);
  }

  std::string content_text(const Weight& weight) {
    std::string text = weight->name.empty() ? "" : quote(weight->name) + " ";
    if (const auto* values = std::get_if<Tensor>(&weight->content)) return text + data_text(*values);
    if (const auto* range = std::get_if<FileRange>(&weight->content)) {
      auto [file, is_new] = files_.try_emplace(range->file.get(), files_.size());
      if (is_new)
        write(declarations_, "file ${} = {} size {}\n", file->second, quote(range->file->path()),
              range->file->bytes().size());
      return fmt::format("{}${} at {}", text, file->second, range->offset);
    }
    const auto& [call, operands] = std::get<Computation>(weight->content);
    std::vector<std::string> names;
    for (const Weight& operand : operands) names.push_back(operand ? declare(operand) : "_");
    write(text, "{}{}{}", call.name(), names.empty() ? "" : " ", fmt::join(names, ", "));
    return call.attrs.empty() ? text : text + " " + attributes_text(call.attrs);
  }

  std::string declare(const Weight& weight) {
    if (!weights_.contains(weight.get())) {
      const std::string content = content_text(weight);
      write(declarations_, "weight @{} = {} : {}\n", weights_.size(), content, weight->type);
      weights_.emplace(weight.get(), weights_.size());
    }
    return fmt::format("@{}", weights_[weight.get()]);
  }

  /// A small constant is spelled in place, unless that would lose that it is shared.
  std::string constant_text(const Weight& weight) {
    const bool in_place = std::holds_alternative<Tensor>(weight->content) && uses_[weight.get()] == 1 &&
                          weight->type.elements() <= kSmallElements;
    return in_place ? content_text(weight) : declare(weight);
  }

  std::string name(Value value) {
    return value ? fmt::format("%{}", numbers_.try_emplace(value, numbers_.size()).first->second) : "_";
  }

  std::string names(const Values& values) {
    std::string text;
    for (Value value : values) text += (text.empty() ? "" : ", ") + name(value);
    return text;
  }

  static std::string type_text(Value value) {
    return value.address() ? fmt::format("{} at {}", value.type(), *value.address()) : format_as(value.type());
  }

  std::string arguments_text(const Block& block, const std::vector<std::string>& labels) {
    std::vector<std::string> items;
    for (Value argument : block.arguments()) {
      const std::string label = labels.empty() ? "" : " " + quote(labels[items.size()]);
      items.push_back(fmt::format("{}{}: {}", name(argument), label, type_text(argument)));
    }
    return fmt::format("({})", fmt::join(items, ", "));
  }

  void print(const Function& function) {
    numbers_.clear();
    const bool is_word = !function.name.empty() && std::ranges::all_of(function.name, is_word_character);
    write(code_, "\nfunc @{}{}", is_word ? function.name : quote(function.name),
          arguments_text(function.body(), function.input_names));
    write(code_, " -> ({}) {{\n", quoted_list(function.output_names));
    for (const auto& [input, position] : function.bound_inputs)
      write(code_, "  bound {} at {}\n", quote(input), position);
    for (const AttentionRecord& record : function.attention) write(code_, "  attention {}\n", record_text(record));
    if (function.estimate) write(code_, "  estimate {}\n", record_text(*function.estimate));
    print(function.body(), "  ");
    code_ += "}\n";
  }

  template <class Record>
  static std::string record_text(Record record) {
    Attributes attrs;
    for_each_field(record, [&](std::string_view name, const auto& field) { attrs.set({name, field}); });
    return attributes_text(attrs);
  }

  void print(const Block& block, const std::string& indent) {
    for (const Op* op = block.first(); op; op = op->next()) {
      code_ += indent;
      if (!op->results().empty()) code_ += names(op->results()) + " = ";
      code_ += op->name();
      if (op->weight) code_ += " " + constant_text(op->weight);
      if (!op->operands().empty()) code_ += " " + names(op->operands());
      if (!op->attrs.empty()) code_ += " " + attributes_text(op->attrs);
      for (Value result : op->results()) code_ += (result == op->result() ? " : " : ", ") + type_text(result);
      if (op->compute)
        write(code_, " compute {}{}", op->compute->fidelity, op->compute->f32_accumulation ? " f32" : "");
      if (op->config) write(code_, " config {} {}", op->config.kind, attributes_text(op->config.fields));
      if (op->cost != OpCost()) code_ += " cost " + record_text(op->cost);
      if (!op->frees.empty()) code_ += " frees " + names(op->frees);
      if (!op->sources.empty()) code_ += " from " + quoted_list(op->sources);
      if (op->body) {
        write(code_, " do {} {{\n", arguments_text(*op->body, {}));
        print(*op->body, indent + "  ");
        code_ += indent + "}";
      }
      code_ += '\n';
    }
  }

  std::string declarations_;
  std::string code_;
  std::unordered_map<const WeightNode*, int64_t> uses_;
  std::unordered_map<const WeightNode*, size_t> weights_;
  std::unordered_map<const MappedFile*, size_t> files_;
  std::unordered_map<Value, size_t> numbers_;
};

}  // namespace

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string print_module(const Module& module) { return Printer().print(module); }

std::string print_block(const Block& block) { return Printer().print(block); }

}  // namespace tessel
