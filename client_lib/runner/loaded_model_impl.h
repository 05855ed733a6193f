#pragma once

#include <map>
#include <string>
#include <vector>

#include "client_lib/runner/imported_model.h"
#include "client_lib/runner/state_ties.h"

namespace nnd {

class LoadedModel::Impl {
 public:
  ModelPorts ports;
  Compilation compilation;
  std::vector<Bytes> initial_state;
  std::map<std::string, std::string> metadata;
  PastLayout past;
};

}  // namespace nnd
