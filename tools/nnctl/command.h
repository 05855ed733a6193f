// A command of nnctl. Each is one file in commands/, and one line in commands.inc.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "nnd/status.h"

namespace nnd::nnctl {

/// Declares a command's arguments. A `name` that starts with "--" is an option; any other is
/// positional, and required unless it is a list. Each target outlives the parsing, and its value
/// beforehand is the default. `placeholder` stands for the value in --help.
class Arguments {
 public:
  virtual ~Arguments() = default;

  virtual void Flag(const char* name, bool& target, const char* help) = 0;
  virtual void Text(const char* name, const char* placeholder, std::string& target,
                    const char* help) = 0;
  /// An option that may be repeated, or all the remaining positional arguments.
  virtual void List(const char* name, const char* placeholder, std::vector<std::string>& target,
                    const char* help) = 0;
  virtual void Choice(const char* name, const std::vector<std::string>& choices,
                      std::string& target, const char* help) = 0;
  virtual void Integer(const char* name, int64_t min, int64_t max, int64_t& target,
                       const char* help) = 0;
  /// Separated by commas.
  virtual void Numbers(const char* name, std::vector<double>& target, const char* help) = 0;
  /// Makes an option that was declared a required one.
  virtual void Require(const char* name) = 0;
};

enum class Format : uint8_t { kText, kJson };

class Command {
 public:
  virtual ~Command() = default;

  /// Everything but --json and --help, which every command has.
  virtual void Declare(Arguments& /*arguments*/) {}
  /// Prints to standard output. An error goes to standard error, and nnctl exits with 1.
  virtual Status Run(Format format) = 0;
};

struct CommandSpec {
  const char* name;
  const char* summary;  ///< One line.
  const char* details;  ///< Ends the command's --help.
  std::unique_ptr<Command> command;
};

#define NND_COMMAND(function) CommandSpec function();
#include "tools/nnctl/commands.inc"
#undef NND_COMMAND

}  // namespace nnd::nnctl
