// Matches the shapes that a caller asks for with a file's inputs.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "client_lib/importers/importer.h"
#include "core/base/errors.h"

namespace nnd {

/// The shapes of ImportOptions::input_shapes, checked, by position in `inputs`.
inline Result<std::map<size_t, Shape>> MatchInputShapes(const std::vector<PortDetails>& inputs,
                                                        const ImportOptions& options) {
  std::map<size_t, Shape> matched;
  for (const auto& [name, shape] : options.input_shapes) {
    auto found = std::ranges::find(inputs, name, &PortDetails::name);
    if (found == inputs.end() && !name.empty()) {
      found = std::ranges::find(inputs, name, &PortDetails::alias);
    }
    if (name.empty() && inputs.size() == 1) found = inputs.begin();
    if (found == inputs.end()) {
      std::vector<std::string> names;
      for (const PortDetails& input : inputs) names.push_back("'" + input.name + "'");
      return BadData("the model has no input '{}' to reshape; it has {}", name,
                     fmt::to_string(fmt::join(names, ", ")));
    }
    NND_TRY(Shape::Checked(shape.dims()).status().Within("input '" + found->name + "'"));
    if (!matched.emplace(found - inputs.begin(), shape).second) {
      return BadData("input '{}' is given two shapes", found->name);
    }
  }
  return matched;
}

}  // namespace nnd
