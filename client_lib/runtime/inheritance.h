// What a daemon would inherit from the program that starts it.
#pragma once

#include <string>

namespace nnd {

/// Gives the calling process the signals, scheduling and limits of a fresh one, as far as it is
/// allowed to. Makes only system calls, so the child of a threaded process may call it.
void ShedInheritance();

/// What would still hold back a daemon that the calling thread started.
struct Handicap {
  /// Empty if nothing would. Otherwise a file name, the same for all that are held back alike.
  std::string name;
  /// Whether it includes an allowance of time or memory, which another program would use up.
  bool is_allowance = false;
};
Handicap FindHandicap();

}  // namespace nnd
