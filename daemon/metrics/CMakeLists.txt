pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-pull)
nnd_library(nnd_metrics PUBLIC nnd_services PRIVATE PkgConfig::prometheus)
nnd_cold_targets(nnd_metrics)
