// nnctl: runs models through the daemon, and reports on both. The only file that includes CLI11.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>

#include "core/base/errors.h"
#include "core/base/version.h"
#include "tools/nnctl/command.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

bool IsOption(std::string_view name) { return name.starts_with("--"); }

class CliArguments final : public Arguments {
 public:
  explicit CliArguments(CLI::App& app) : app_(app) {}

  void Flag(const char* name, bool& target, const char* help) override {
    app_.add_flag(name, target, help);
  }
  void Text(const char* name, const char* placeholder, std::string& target,
            const char* help) override {
    app_.add_option(name, target, help)
        ->type_name(placeholder)
        ->capture_default_str()
        ->required(!IsOption(name));
  }
  void List(const char* name, const char* placeholder, std::vector<std::string>& target,
            const char* help) override {
    app_.add_option(name, target, help)->type_name(placeholder)->allow_extra_args(!IsOption(name));
  }
  void Choice(const char* name, const std::vector<std::string>& choices, std::string& target,
              const char* help) override {
    app_.add_option(name, target, help)
        ->type_name("NAME")
        ->check(CLI::IsMember(choices))
        ->capture_default_str()
        ->required(!IsOption(name));
  }
  void Integer(const char* name, int64_t min, int64_t max, int64_t& target,
               const char* help) override {
    CLI::Option* option = app_.add_option(name, target, help)->type_name("N");
    option->check(CLI::Range(min, max).description(""));
    if (target >= min && target <= max) option->capture_default_str();
  }
  void Numbers(const char* name, std::vector<double>& target, const char* help) override {
    app_.add_option(name, target, help)->type_name("X,Y")->delimiter(',')->allow_extra_args(false);
  }
  void Require(const char* name) override { app_.get_option(name)->required(); }

 private:
  CLI::App& app_;
};

std::vector<CommandSpec> AllCommands() {
  std::vector<CommandSpec> commands;
#define NND_COMMAND(function) commands.push_back(function());
#include "tools/nnctl/commands.inc"
#undef NND_COMMAND
  return commands;
}

int Finish(Status status) {
  if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && status.ok()) {
    status = SystemError(Code::kOpFailed, "cannot write to standard output");
  }
  if (status.ok()) return 0;
  PrintNote(status.message());
  return kExitFailure;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs neural networks through the nnd daemon.", "nnctl");
  app.set_version_flag("--version", "nnctl " + std::string(kVersion));
  app.require_subcommand(0, 1);
  app.footer(
      "See 'nnctl COMMAND --help'. NND_RUNTIME_DIR chooses a daemon; otherwise nnctl uses the\n"
      "system's, or starts one for you. Exit status: 0 on success, 1 on failure, 2 on bad usage.");
  bool json = false;
  const std::vector<CommandSpec> commands = AllCommands();
  for (const CommandSpec& spec : commands) {
    CLI::App& parser = *app.add_subcommand(spec.name, spec.summary)->footer(spec.details);
    CliArguments arguments(parser);
    spec.command->Declare(arguments);
    parser.add_flag("--json", json, "Print JSON");
  }
  if (argc > 1 && argv[1][0] != '-' &&
      std::ranges::count(commands, std::string_view(argv[1]), &CommandSpec::name) == 0) {
    PrintNote(fmt::format("there is no command '{}'; 'nnctl --help' lists them", argv[1]));
    return kExitUsage;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  for (const CommandSpec& spec : commands) {
    if (app.got_subcommand(spec.name)) {
      return Finish(spec.command->Run(json ? Format::kJson : Format::kText));
    }
  }
  std::fputs(app.help().c_str(), stderr);
  return kExitUsage;
}

}  // namespace
}  // namespace nnd::nnctl

int main(int argc, char** argv) { return nnd::nnctl::Main(argc, argv); }
