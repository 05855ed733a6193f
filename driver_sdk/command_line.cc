#include "driver_sdk/command_line.h"

#include <CLI/CLI.hpp>

#include "core/base/version.h"

namespace nnd {

std::optional<int> ParseDriverCommandLine(int argc, char** argv, DriverOptions& options,
                                          const std::vector<DriverFlag>& flags) {
  CLI::App app("A device driver for nnd.");
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "nnd driver SDK " + std::string(kVersion));
  app.add_option("--runtime-dir", options.runtime_dir, "The daemon's runtime directory")
      ->envname("NND_RUNTIME_DIR");
  app.add_option("--name", options.name, "The device's name, in place of its own");
  for (const DriverFlag& flag : flags) {
    std::visit(
        [&]<typename T>(T* value) {
          if constexpr (std::is_same_v<T, bool>) {
            app.add_flag(flag.name, *value, flag.help);
          } else {
            app.add_option(flag.name, *value, flag.help);
          }
        },
        flag.value);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return std::nullopt;
}

}  // namespace nnd
