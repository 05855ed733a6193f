find_package(tomlplusplus REQUIRED)
nnd_library(nnd_config PUBLIC nnd_ipc nnd_log PRIVATE tomlplusplus::tomlplusplus)
nnd_cold_targets(nnd_config)
