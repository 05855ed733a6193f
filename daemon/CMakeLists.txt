pkg_check_modules(systemd REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
nnd_library(nnd_daemon
  PUBLIC nnd_services nnd_log
  PRIVATE nnd_metrics nnd_reference nnd_tuned PkgConfig::systemd)
nnd_program(nnd nnd_daemon)
nnd_cold_targets(nnd nnd_daemon)
