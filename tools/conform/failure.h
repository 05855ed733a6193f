#pragma once

#include <string>

namespace nnd::conform {

struct Failure {
  std::string problem;
  /// The smallest graph that was found to fail, as text. Empty if there is none.
  std::string graph;
  /// What is at fault, if that is not what the case is about.
  std::string title;
};

}  // namespace nnd::conform
