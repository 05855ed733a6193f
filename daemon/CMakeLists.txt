pkg_check_modules(systemd REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
nnd_library(nnd_daemon
  PUBLIC nnd_services spdlog::spdlog
  PRIVATE nnd_metrics nnd_reference nnd_tuned PkgConfig::systemd)
nnd_program(nnd nnd_daemon)
