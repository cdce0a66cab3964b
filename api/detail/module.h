#pragma once

// From a model and the choices that steer it to a module.

#include <set>

#include "api/listener.h"
#include "api/model.h"
#include "compiler/pipeline.h"

namespace tessel::api {

/// Imports an ONNX model or parses an `.ir` file, and applies the choices.
Module read_module(const Model& model, const Listener& listener);

/// Every file that the module was made from.
std::set<std::string> files_behind(const Model& model, const Module& module);

}  // namespace tessel::api
