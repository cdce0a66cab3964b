#pragma once

#include "compiler/generation/generation.h"
#include "frontend/importer.h"

namespace tessel {

/// Reads a decoder with a past, and finds out what each of its inputs is for. Those that only describe the lengths,
/// such as the mask and the positions, become constants in each import. `options` may fix the batch.
DecoderImport open_decoder(const std::string& path, const ImportOptions& options);

}  // namespace tessel
