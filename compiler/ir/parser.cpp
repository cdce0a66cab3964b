#include <algorithm>
#include <unordered_map>

#include "compiler/ir/builder.h"
#include "compiler/ir/records.h"
#include "compiler/ir/scanner.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/target.h"

namespace tessel {
namespace {

OpType parse_op(std::string_view name) {
  for (const Target* target : all_targets())
    for (const OpType op : target->own_ops())
      if (op->name == name) return op;
  return op_named(name);
}

constexpr int kMaxLoopDepth = 32;

bool uses_device(const Module& module) {
  return std::ranges::any_of(
      module.entries, [](const Function& entry) { return std::ranges::any_of(entry.all_ops(), &Op::touches_device); });
}

void read_field(const Attributes& attrs, std::string_view name, std::string& field) {
  field = attrs.get(Key<std::string>(name), field);
}
void read_field(const Attributes& attrs, std::string_view name, int64_t& field) { field = attrs.integer(name, field); }
void read_field(const Attributes& attrs, std::string_view name, double& field) {
  field = attrs.get(Key<double>(name), field);
}
void read_field(const Attributes& attrs, std::string_view name, bool& field) { field = attrs.flag(name); }

/// Things that the text names after a sigil.
template <class T>
class Symbols {
 public:
  explicit Symbols(std::string_view sigil) : sigil_(sigil) {}

  std::string_view name(Scanner& in) const {
    in.expect(sigil_);
    return in.word();
  }
  void define(std::string_view name, T thing) {
    require(things_.emplace(name, std::move(thing)).second, "{}{} is defined twice", sigil_, name);
  }
  T use(Scanner& in) const {
    const std::string_view used = name(in);
    require(things_.contains(used), "{}{} is not defined", sigil_, used);
    return things_.at(used);
  }
  /// One or more between commas, if any come next, with `_` for an absent one.
  std::vector<T> uses(Scanner& in) const {
    std::vector<T> used;
    if (in.peek() == sigil_[0] || in.peek() == '_') in.list([&] { used.push_back(in.accept("_") ? T() : use(in)); });
    return used;
  }

 private:
  std::string_view sigil_;
  std::unordered_map<std::string_view, T> things_;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Module parse() {
    with_context([&] { return in_.location(); },
                 [&] {
                   while (in_.skip_lines()) declaration();
                   require(!module_.entries.empty(), "expected a 'func'");
                   // Text that was written by hand, or by an earlier `opt`, may not say so.
                   if (stage_number(module_.stage) < stage_number("lower") && uses_device(module_))
                     module_.stage = "lower";
                   verify(module_);
                 });
    return std::move(module_);
  }

 private:
  void declaration() {
    if (in_.accept("module")) {
      const Attributes attrs = attributes();
      read_field(attrs, "stage", module_.stage);
      Options::for_each(module_.options, [&](std::string_view name, auto& field) { read_field(attrs, name, field); });
    } else if (in_.accept("state")) {
      std::string name = in_.string();
      in_.expect(":");
      module_.states.push_back({std::move(name), type()});
    } else if (in_.accept("file")) {
      file();
    } else if (in_.accept("weight")) {
      const std::string_view name = weights_.name(in_);
      in_.expect("=");
      TensorType declared;
      weights_.define(name, weight(declared));
    } else {
      in_.expect("func");
      function();
    }
    in_.end_line();
  }

  void file() {
    const std::string_view name = files_.name(in_);
    in_.expect("=");
    const std::string path = in_.string();
    auto mapped = with_context([&] { return std::string_view(path); }, [&] { return MappedFile::open(path); });
    in_.expect("size");
    require(in_.number<size_t>() == mapped->bytes().size(), "{} has changed since this dump was written", path);
    files_.define(name, std::move(mapped));
  }

  template <class Enum>
  Enum keyword(Enum first, Enum last, std::string_view what) {
    for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i)
      if (in_.accept(format_as(static_cast<Enum>(i)))) return static_cast<Enum>(i);
    fail("expected {}", what);
  }

  template <class Number>
  std::vector<Number> numbers() {
    std::vector<Number> values;
    in_.list("[", "]", [&] { values.push_back(in_.number<Number>()); });
    return values;
  }

  /// "8x7".
  std::array<int64_t, 2> extent() {
    const auto first = in_.number<int32_t>();
    in_.expect_letter('x');
    const auto second = in_.number<int32_t>();
    require(first > 0 && second > 0, "grids and shards cannot be empty");
    return {first, second};
  }

  Layout layout() {
    Layout result{.page = keyword(Page::RowMajor, Page::Tile, "'tile' or 'row_major'")};
    in_.expect(",");
    result.buffer = keyword(Buffer::Dram, Buffer::L1, "'dram' or 'l1'");
    if (in_.peek() == '>') return result;
    result.sharding = keyword(Sharding::Height, Sharding::Block, "'height', 'width' or 'block'");
    const auto [x, y] = extent();
    result.grid = {x, y};
    result.cores = in_.accept("cores") ? in_.number<int64_t>() : x * y;
    require(result.cores > 0 && result.cores <= x * y, "a grid of {}x{} cannot hold {} cores", x, y, result.cores);
    in_.expect("shard");
    result.shard = extent();
    return result;
  }

  TensorType type() {
    const std::string_view name = in_.word();
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) fail("'{}' is not a dtype", name);
    TensorType result{*dtype, numbers<int64_t>()};
    check_shape(result.shape);
    if (in_.accept("<")) {
      result.layout = layout();
      in_.expect(">");
      if (in_.accept("padding"))
        result.padding = in_.accept("finite") ? Padding{Padding::Kind::Finite} : Padding::of(in_.number<double>());
    }
    return result;
  }

  std::optional<int64_t> address() { return in_.accept("at") ? std::optional(in_.number<int64_t>()) : std::nullopt; }

  Attributes attributes() {
    Attributes attrs;
    if (in_.peek() != '{') return attrs;
    in_.list("{", "}", [&] {
      const std::string_view name = in_.word();
      in_.expect("=");
      if (in_.peek() == '"')
        attrs.set({name, in_.string()});
      else if (in_.peek() == '[')
        attrs.set({name, numbers<int64_t>()});
      else if (in_.at_integer())
        attrs.set({name, in_.number<int64_t>()});
      else
        attrs.set({name, in_.number<double>()});
    });
    return attrs;
  }

  template <class Record>
  Record record() {
    const Attributes attrs = attributes();
    Record result;
    for_each_field(result, [&](std::string_view name, auto& field) { read_field(attrs, name, field); });
    return result;
  }

  /// Reads the data that `at` is in front of, now that its type is known.
  static Tensor data(Scanner at, const TensorType& type) {
    if (at.accept("hex")) {
      const std::string digits = at.string();
      require(std::ssize(digits) == 2 * type.elements() * element_bytes(type.dtype), "the bytes do not fill {}", type);
      Tensor values(type.dtype, type.shape);
      for (size_t i = 0; i < digits.size(); i += 2) values.data<char>()[i / 2] = hex_byte(digits[i], digits[i + 1]);
      return values;
    }
    std::vector<double> reals;
    Ints ints;
    at.list("[", "]", [&] {
      if (is_float(type.dtype))
        reals.push_back(type.dtype == DType::F64 ? at.number<double>() : at.number<float>());
      else
        ints.push_back(at.number<int64_t>());
    });
    require(std::ssize(reals) + std::ssize(ints) == type.elements(), "the numbers do not fill {}", type);
    return is_float(type.dtype) ? Tensor::from_reals(type.dtype, type.shape, reals)
                                : Tensor::from_ints(type.dtype, type.shape, ints);
  }

  /// A weight's content and, into `declared`, the type that follows it.
  Weight weight(TensorType& declared) {
    auto read_type = [&] {
      in_.expect(":");
      declared = type();
    };
    const std::string name = in_.peek() == '"' ? in_.string() : "";
    const Scanner content = in_;
    Weight result;
    if (in_.peek() == '@') {
      result = weights_.use(in_);
      read_type();
    } else if (in_.peek() == '$') {
      FileRange range{files_.use(in_), address().value_or(0)};
      read_type();
      result = file_weight(declared.dtype, declared.shape, std::move(range), name);
    } else if (in_.peek() == '[' || in_.accept("hex")) {
      if (in_.peek() == '[')
        numbers<double>();
      else
        in_.string();
      read_type();
      result = inline_weight(data(content, declared), name);
    } else {
      const OpType def = op_named(in_.word());
      std::vector<Weight> operands = weights_.uses(in_);
      result = deferred_weight({def, attributes()}, std::move(operands), name);
      read_type();
    }
    require(result->type.dtype == declared.dtype && result->type.shape == declared.shape, "the weight is {}, not {}",
            result->type, declared);
    return result;
  }

  std::vector<std::string> arguments(Block& block) {
    std::vector<std::string> labels;
    in_.list("(", ")", [&] {
      const std::string_view name = values_.name(in_);
      labels.push_back(in_.peek() == '"' ? in_.string() : std::string(name));
      in_.expect(":");
      const Value argument = block.add_argument(type());
      argument.address() = address();
      values_.define(name, argument);
    });
    return labels;
  }

  void function() {
    values_ = Symbols<Value>("%");
    in_.expect("@");
    Function& function = module_.entries.emplace_back(in_.peek() == '"' ? in_.string() : std::string(in_.word()));
    function.input_names = arguments(function.body());
    if (in_.accept("->")) in_.list("(", ")", [&] { function.output_names.push_back(in_.string()); });
    block(function.body(), 0);
    for (size_t i = function.output_names.size(); i < function.body().results().size(); ++i)
      function.output_names.push_back(fmt::format("output_{}", i));
  }

  void block(Block& block, int depth) {
    require(depth <= kMaxLoopDepth, "loops nest beyond the limit of {}", kMaxLoopDepth);
    Function& function = block.function();
    Builder builder(block);
    in_.expect("{");
    for (in_.skip_lines(); !in_.accept("return"); in_.skip_lines()) {
      if (in_.accept("bound")) {
        std::string input = in_.string();
        function.bound_inputs.emplace_back(std::move(input), address().value_or(0));
      } else if (in_.accept("attention")) {
        function.attention.push_back(record<AttentionRecord>());
      } else if (in_.accept("estimate")) {
        function.estimate = record<Estimate>();
      } else {
        op(builder, depth);
      }
      in_.end_line();
    }
    block.set_results(values_.uses(in_));
    annotations(block.terminator());
    in_.skip_lines();
    in_.expect("}");
  }

  void op(Builder& builder, int depth) {
    std::vector<std::string_view> names;
    if (in_.peek() == '%') {
      in_.list([&] { names.push_back(values_.name(in_)); });
      in_.expect("=");
    }
    OpCall call{parse_op(in_.word())};
    Values operands;
    Weight content;
    Types types;
    std::vector<std::optional<int64_t>> addresses;
    if (call.is(ops::constant)) {
      content = weight(types.emplace_back());
      addresses.push_back(address());
    } else {
      operands = values_.uses(in_);
      call.attrs = attributes();
      if (in_.accept(":")) {
        in_.list([&] {
          types.push_back(type());
          addresses.push_back(address());
        });
      } else {
        types = infer_types(call, operands);
      }
    }
    require(names.size() == types.size(), "{} results are named, but the op has {}", names.size(), types.size());
    addresses.resize(types.size());
    Op& op = builder.insert(std::move(call), std::move(operands), std::move(types));
    op.weight = std::move(content);
    for (size_t i = 0; i < names.size(); ++i) {
      op.result(i).address() = addresses[i];
      values_.define(names[i], op.result(i));
    }
    annotations(op);
    if (in_.accept("do")) {
      op.body = std::make_unique<Block>(op.block().function());
      arguments(*op.body);
      block(*op.body, depth + 1);
    }
    verify_types(op);  // here, so that the message has the op's line
  }

  void annotations(Op& op) {
    if (in_.accept("compute")) op.compute = {keyword(Fidelity::LoFi, Fidelity::HiFi4, "a fidelity"), in_.accept("f32")};
    if (in_.accept("config")) op.config = {std::string(in_.word()), attributes()};
    if (in_.accept("cost")) op.cost = record<OpCost>();
    if (in_.accept("frees")) in_.list([&] { op.frees.push_back(values_.use(in_)); });
    if (in_.accept("from")) in_.list([&] { op.sources.push_back(in_.string()); });
  }

  Scanner in_;
  Module module_;
  Symbols<std::shared_ptr<const MappedFile>> files_{"$"};
  Symbols<Weight> weights_{"@"};
  Symbols<Value> values_{"%"};
};

}  // namespace

Module parse_module(std::string_view text) { return Parser(text).parse(); }

}  // namespace tessel
