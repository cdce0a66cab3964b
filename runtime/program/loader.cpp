#include "runtime/program/loader.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/program/validate.h"
#include "runtime_schema/program_generated.h"

namespace tessel {
namespace {

static_assert(static_cast<int>(schema::DType::MAX) + 1 == kDTypeCount, "the schema lists every dtype");

template <class Ours, class Stored>
Ours read_enum(Stored value, std::string_view what) {
  require(value <= Stored::MAX, "{} number {} is unknown", what, static_cast<int>(value));
  return static_cast<Ours>(value);
}

/// An absent list is an empty one.
template <class List, class Read = std::identity>
auto read_list(const List* list, Read read = {}) {
  std::vector<std::decay_t<decltype(read(list->Get(0)))>> items;
  if (!list) return items;
  items.reserve(list->size());
  for (auto item : *list) items.push_back(read(item));
  return items;
}

Ints read_ints(const flatbuffers::Vector<int64_t>& list) {
  // The verifier checks only that a list's length is aligned.
  require(list.empty() || reinterpret_cast<uintptr_t>(list.Data()) % alignof(int64_t) == 0, "a list is misaligned");
  return read_list(&list);
}

std::string read_string(const flatbuffers::String* text) { return text->str(); }

Layout read_layout(const schema::MemoryConfig& memory) {
  return {.buffer = read_enum<Buffer>(memory.buffer(), "buffer type"),
          .page = read_enum<Page>(memory.page(), "page layout"),
          .sharding = read_enum<Sharding>(memory.sharding(), "sharding"),
          .grid = {memory.grid_x(), memory.grid_y()},
          .cores = memory.cores(),
          .shard = {memory.shard_height(), memory.shard_width()}};
}

TensorType read_type(const schema::TensorType& stored) {
  TensorType type{read_enum<DType>(stored.dtype(), "dtype"), read_ints(*stored.shape())};
  if (stored.memory()) type.layout = read_layout(*stored.memory());
  type.padding = {read_enum<Padding::Kind>(stored.padding(), "padding"), stored.padding_number()};
  check_shape(type.shape);
  check_shape({type.layout.shard[0], type.layout.shard[1]});
  return type;
}

Attribute read_attribute(const schema::Attribute* stored) {
  const std::string_view name = stored->name()->string_view();
  if (stored->integer()) return {name, *stored->integer()};
  if (stored->real()) return {name, *stored->real()};
  if (stored->integers()) return {name, read_ints(*stored->integers())};
  require(stored->text() != nullptr, "the attribute '{}' has no value", name);
  return {name, stored->text()->string_view()};
}

ProgramConfig read_config(const schema::Instruction& stored) {
  const auto kind = read_enum<size_t>(stored.config_type(), "program config");
  if (kind == 0 || !stored.config()) return {};
  const flatbuffers::TypeTable& kinds = *schema::ProgramConfigTypeTable();
  const flatbuffers::TypeTable& fields = *kinds.type_refs[kinds.type_codes[kind].sequence_ref]();
  const auto& table = *static_cast<const flatbuffers::Table*>(stored.config());

  ProgramConfig config{kinds.names[kind]};
  for (size_t i = 0; i < fields.num_elems; ++i) {
    const auto field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(i));
    if (!table.CheckField(field)) continue;
    const bool is_flag = fields.type_codes[i].base_type == flatbuffers::ET_BOOL;
    config.fields.set({fields.names[i], is_flag ? table.GetField<uint8_t>(field, 0) : table.GetField(field, 0)});
  }
  return config;
}

Sequence read_sequence(const schema::Sequence& stored);

Instruction read_instruction(const schema::Instruction* stored) {
  Instruction op;
  op.def = op_named(stored->op()->string_view());
  for (Attribute& attribute : read_list(stored->attributes(), read_attribute)) op.attrs.set(std::move(attribute));
  if (const auto* compute = stored->compute())
    op.compute = {read_enum<Fidelity>(compute->fidelity(), "fidelity"), compute->f32_accumulation()};
  op.config = read_config(*stored);
  op.sources = read_list(stored->sources(), read_string);
  op.operands = read_list(stored->operands());
  op.results = read_list(stored->results());
  op.frees = read_list(stored->frees());
  op.cost = {stored->scratch_bytes(), stored->temporary_bytes(), stored->estimate_us()};
  if (stored->body()) op.body = read_sequence(*stored->body());
  return op;
}

Sequence read_sequence(const schema::Sequence& stored) {
  return {read_list(stored.inputs()), read_list(stored.instructions(), read_instruction), read_list(stored.outputs())};
}

Entry read_entry(const schema::Entry* stored) {
  Entry entry;
  entry.name = stored->name()->str();
  entry.input_names = read_list(stored->input_names(), read_string);
  entry.output_names = read_list(stored->output_names(), read_string);
  entry.bound_inputs = read_list(stored->bound_inputs(), [](const schema::BoundInput* input) {
    return std::pair(input->name()->str(), input->position());
  });
  entry.attention = read_list(stored->attention(), [](const schema::AttentionRecord* block) {
    return AttentionRecord{block->source()->str(), block->causal(), block->kv_heads(), block->lowered_as()->str(),
                           block->why()->str()};
  });
  if (const auto* estimate = stored->estimate())
    entry.estimate = {estimate->latency_us(), estimate->lower_bound_us(), estimate->dram_bytes(),
                      estimate->l1_peak_bytes()};
  entry.values = read_list(stored->values(), [](const schema::Value* value) {
    return ValueInfo{read_type(*value->type()), value->address(), value->weight()};
  });
  entry.code = read_sequence(*stored->code());
  return entry;
}

MachineCode read_machine_code(const schema::Program& stored) {
  const auto* code = stored.machine_code();
  return {flatbuffers::GetString(stored.instruction_set()),
          code ? std::string(reinterpret_cast<const char*>(code->data()), code->size()) : ""};
}

Program read_program(const schema::Program& stored, std::span<const std::byte> file,
                     const std::shared_ptr<const void>& owner) {
  require(stored.weights_offset() <= file.size(), "the weights start beyond the end of the file");
  const std::span segments = file.subspan(stored.weights_offset());
  auto read_weight = [&](const schema::Weight* weight) {
    const TensorType type = read_type(*weight->type());
    const auto width = static_cast<uint64_t>(element_bytes(type.dtype));
    require(weight->offset() <= segments.size() && type.elements() * width <= segments.size() - weight->offset() &&
                (stored.weights_offset() + weight->offset()) % width == 0,
            "the weight {:?} is misplaced", weight->name()->string_view());
    return WeightInfo{weight->name()->str(), type,
                      Tensor(type.dtype, type.shape, segments.data() + weight->offset(), owner)};
  };
  auto read_state = [](const schema::State* state) { return State{state->name()->str(), read_type(*state->type())}; };
  return {stored.target()->str(),
          stored.device()->str(),
          read_list(stored.entries(), read_entry),
          read_list(stored.weights(), read_weight),
          read_list(stored.states(), read_state),
          stored.kv_cache(),
          read_machine_code(stored),
          stored.format_version() > schema::FormatVersion::First};
}

const schema::Program& verified_root(std::span<const std::byte> file) {
  require(has_program_identifier(file), "this is not a Tessel program; make one with `tessel compile`");
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  // Each reference to a table takes four bytes, unless tables nest by sharing, which the writer never does.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), size,
                                 {.max_depth = 256, .max_tables = static_cast<flatbuffers::uoffset_t>(size / 4)});
  require(schema::VerifyProgramBuffer(verifier), "the program is truncated or damaged; copy or compile it again");

  const schema::Program& root = *schema::GetProgram(file.data());
  require(root.format_version() <= schema::FormatVersion::Current,
          "the program has format version {}, which is newer than this Tessel's {}; upgrade, or compile it again",
          static_cast<uint32_t>(root.format_version()), format_version());
  require(file.size() >= root.file_bytes(), "the program is truncated to {} of its {} bytes; copy or compile it again",
          file.size(), root.file_bytes());
  return root;
}

}  // namespace

int64_t format_version() { return static_cast<int64_t>(schema::FormatVersion::Current); }

bool has_program_identifier(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && schema::ProgramBufferHasIdentifier(bytes.data());
}

std::shared_ptr<const Program> load_program(const std::string& path) {
  const auto file = MappedFile::open(path);
  return load_program(file->bytes(), file);
}

std::shared_ptr<const Program> load_program(std::span<const std::byte> bytes,
                                            const std::shared_ptr<const void>& owner) {
  const schema::Program& root = verified_root(bytes);
  return with_context([] { return "the program is damaged, or comes from a newer Tessel"; },
                      [&] {
                        auto program = std::make_shared<const Program>(read_program(root, bytes, owner));
                        validate(*program);
                        return program;
                      });
}

}  // namespace tessel
