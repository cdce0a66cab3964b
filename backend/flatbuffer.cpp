#include "backend/flatbuffer.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/core/error.h"
#include "runtime_schema/program_generated.h"

namespace tessel {
namespace {

using flatbuffers::Offset;

constexpr int64_t kSegmentAlignment = 4096;
constexpr int64_t kWeightAlignment = 64;
constexpr int64_t kRootTableBytes = 128;  // at most, with the file's header

size_t index_of_name(const flatbuffers::TypeTable& table, std::string_view name) {
  const size_t index = std::find(table.names, table.names + table.num_elems, name) - table.names;
  require(index < table.num_elems, "the schema of program configs has no '{}'", name);
  return index;
}

// Parts of a table are built in statements of their own: as arguments, their order would be up to the C++ compiler.
class Encoder {
  template <class Items, class Encode, class Item = std::invoke_result_t<Encode, typename Items::value_type>>
  Offset<flatbuffers::Vector<Item>> list(const Items& items, Encode encode_item) {
    std::vector<Item> encoded;
    encoded.reserve(items.size());
    for (const auto& item : items) encoded.push_back(encode_item(item));
    return out_.CreateVector(encoded);
  }

  Offset<flatbuffers::String> encode(const std::string& text) { return out_.CreateSharedString(text); }

  Offset<schema::TensorType> encode(const TensorType& type) {
    Offset<schema::TensorType>& known = types_[format_as(type)];
    if (!known.IsNull()) return known;
    const Layout& layout = type.layout;
    Offset<schema::MemoryConfig> memory;
    if (layout.on_device())
      memory = schema::CreateMemoryConfig(out_, static_cast<schema::Buffer>(layout.buffer),
                                          static_cast<schema::Page>(layout.page),
                                          static_cast<schema::Sharding>(layout.sharding), layout.grid.x, layout.grid.y,
                                          layout.cores, layout.shard[0], layout.shard[1], false);
    known = schema::CreateTensorType(out_, static_cast<schema::DType>(type.dtype), out_.CreateVector(type.shape),
                                     memory, static_cast<schema::Padding>(type.padding.kind), type.padding.number);
    return known;
  }

  Offset<schema::Value> encode(const ValueInfo& value) {
    return schema::CreateValue(out_, encode(value.type), value.address, value.weight);
  }

  Offset<schema::State> encode(const State& state) {
    const auto name = encode(state.name);
    return schema::CreateState(out_, name, encode(state.type));
  }

  Offset<schema::Attribute> encode(const Attribute& attribute) {
    const auto name = encode(attribute.name);
    const Attribute::Content& value = attribute.value;
    if (const auto* integer = std::get_if<int64_t>(&value)) return schema::CreateAttribute(out_, name, *integer);
    if (const auto* real = std::get_if<double>(&value)) return schema::CreateAttribute(out_, name, {}, *real);
    if (const auto* ints = std::get_if<Ints>(&value))
      return schema::CreateAttribute(out_, name, {}, {}, out_.CreateVector(*ints));
    return schema::CreateAttribute(out_, name, {}, {}, {}, encode(std::get<std::string>(value)));
  }

  Offset<schema::AttentionRecord> encode(const AttentionRecord& block) {
    const auto source = encode(block.source);
    const auto lowered_as = encode(block.lowered_as);
    return schema::CreateAttentionRecord(out_, source, block.causal, block.kv_heads, lowered_as, encode(block.why));
  }

  template <class Item>
  auto list(const std::vector<Item>& items) {
    return list(items, [this](const Item& item) { return this->encode(item); });
  }

  std::pair<schema::ProgramConfig, Offset<void>> encode(const ProgramConfig& config) {
    if (!config) return {};
    const flatbuffers::TypeTable& kinds = *schema::ProgramConfigTypeTable();
    const size_t kind = index_of_name(kinds, config.kind);
    require(kind != 0, "the schema of program configs has no '{}'", config.kind);
    const flatbuffers::TypeTable& fields = *kinds.type_refs[kinds.type_codes[kind].sequence_ref]();

    const flatbuffers::uoffset_t start = out_.StartTable();
    for (const Attribute& attribute : config.fields) {
      const size_t index = index_of_name(fields, attribute.name);
      const auto field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(index));
      if (fields.type_codes[index].base_type == flatbuffers::ET_BOOL)
        out_.AddElement(field, static_cast<uint8_t>(config.fields.flag(attribute.name)));
      else
        out_.AddElement(field, static_cast<int32_t>(config.fields.integer(attribute.name)));
    }
    return {static_cast<schema::ProgramConfig>(kind), out_.EndTable(start)};
  }

  Offset<schema::Instruction> encode(const Instruction& op) {
    const auto name = encode(std::string(op.name()));
    const auto operands = out_.CreateVector(op.operands);
    const auto results = out_.CreateVector(op.results);
    const auto attributes = list(std::vector(op.attrs.begin(), op.attrs.end()));
    Offset<schema::ComputeConfig> compute;
    if (op.compute)
      compute = schema::CreateComputeConfig(out_, static_cast<schema::Fidelity>(op.compute->fidelity),
                                            op.compute->f32_accumulation);
    const auto [kind, config] = encode(op.config);
    const auto sources = list(op.sources);
    const auto frees = out_.CreateVector(op.frees);
    return schema::CreateInstruction(out_, name, operands, results, attributes, compute, kind, config, sources, frees,
                                     op.cost.scratch_bytes, op.cost.temporary_bytes, op.cost.estimate_us,
                                     op.body ? encode(*op.body) : 0);
  }

  Offset<schema::Sequence> encode(const Sequence& code) {
    const auto inputs = out_.CreateVector(code.inputs);
    const auto instructions = list(code.instructions, [this](const Instruction& op) { return encode(op); });
    return schema::CreateSequence(out_, inputs, instructions, out_.CreateVector(code.outputs));
  }

  Offset<schema::Entry> encode(const Entry& entry) {
    const auto name = encode(entry.name);
    const auto input_names = list(entry.input_names);
    const auto output_names = list(entry.output_names);
    const auto bound_inputs = list(entry.bound_inputs, [this](const std::pair<std::string, int64_t>& input) {
      return schema::CreateBoundInput(out_, encode(input.first), input.second);
    });
    const auto values = list(entry.values);
    const auto code = encode(entry.code);
    const auto attention = list(entry.attention);
    Offset<schema::Estimate> estimate;
    if (const auto& figures = entry.estimate)
      estimate = schema::CreateEstimate(out_, figures->latency_us, figures->lower_bound_us, figures->dram_bytes,
                                        figures->l1_peak_bytes);
    return schema::CreateEntry(out_, name, input_names, output_names, bound_inputs, values, code, attention, estimate);
  }

 public:
  ProgramImage image(const Program& program) {
    Ints offsets;
    int64_t end = 0;
    const auto weights = list(program.weights, [&](const WeightInfo& weight) {
      offsets.push_back(round_up(end, kWeightAlignment));
      end = offsets.back() + weight.type.elements() * element_bytes(weight.type.dtype);
      const auto name = encode(weight.name);
      return schema::CreateWeight(out_, name, encode(weight.type), offsets.back());
    });
    const auto target = encode(program.target);
    const auto device = encode(program.device);
    const auto entries = list(program.entries);
    const auto states = list(program.states);
    const auto instruction_set = encode(program.machine_code.instruction_set);
    const std::string& code = program.machine_code.bytes;
    const auto machine_code = out_.CreateVector(reinterpret_cast<const uint8_t*>(code.data()), code.size());

    const int64_t start = round_up(out_.GetSize() + kRootTableBytes, kSegmentAlignment);
    for (int64_t& offset : offsets) offset += start;
    schema::FinishProgramBuffer(
        out_, schema::CreateProgram(out_, schema::FormatVersion::Current, start + end, start, target, device, entries,
                                    weights, states, program.kv_cache, instruction_set, machine_code));
    return {{reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()}, offsets, start + end};
  }

 private:
  flatbuffers::FlatBufferBuilder out_;
  std::unordered_map<std::string, Offset<schema::TensorType>> types_;  // by their text
};

}  // namespace

ProgramImage encode_program(const Program& program) { return Encoder().image(program); }

}  // namespace tessel
