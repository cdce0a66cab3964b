#include "frontend/importer.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>

#include "frontend/summary.h"
#include "runtime/core/error.h"
#include "runtime/files/protobuf.h"
#include "tests/fuzz/exercise.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using namespace tessel::protobuf;

/// Each with its key; none unless `message` is one.
std::vector<std::string> fields_of(std::string_view message) {
  std::vector<std::string> fields;
  try {
    while (!message.empty()) {
      const char* start = message.data();
      take_field(message);
      fields.emplace_back(start, message.data());
    }
    return fields;
  } catch (const tessel::Error&) {
    return {};
  }
}

/// Changes one field at some depth and keeps the lengths around it right, which a change of bytes seldom does.
std::string mutated(std::string message, std::minstd_rand& random) {
  std::vector<std::string> fields = fields_of(message);
  if (fields.empty()) {
    const size_t size = message.size();
    message.resize(size + 8);
    return message.substr(0, LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(message.data()), size, message.size()));
  }
  // Larger fields hold more to change.
  std::string& field = *std::max(&fields[random() % fields.size()], &fields[random() % fields.size()],
                                 [](const std::string* a, const std::string* b) { return a->size() < b->size(); });
  std::string_view rest = field;
  const auto [number, content] = take_field(rest);
  constexpr int64_t kEdges[] = {0, 1, 2, 3, 4, 5, 7, 10, 11, 16, 32, -1, -2, -3, INT32_MAX, INT64_MAX, INT64_MIN};
  if (random() % 12 == 0) {
    field = random() % 2 == 0 ? "" : field + field;
  } else if ((field.front() & 7) == kVarint) {
    field = field_head(number, kVarint, kEdges[random() % std::size(kEdges)]);
  } else if ((field.front() & 7) == kBytes) {
    field = bytes_field(number, mutated(std::string(content), random));
  } else {
    field.back() = static_cast<char>(random());  // the sign and the exponent of a float
  }
  return std::accumulate(fields.begin(), fields.end(), std::string());
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  return mutated({data, data + size}, random).copy(reinterpret_cast<char*>(data), max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string path = "fuzzed.onnx";
  std::remove(path.c_str());  // overwriting would wait for the disk
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  try {
    tessel::summarize_onnx(path);
    tessel::Module module = tessel::import_onnx(path, std::vector<tessel::ImportOptions>(1));
    tessel::fuzz::exercise(module);
  } catch (const tessel::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
