find_package(tomlplusplus REQUIRED)
nnd_library(nnd_config PUBLIC nnd_ipc PRIVATE tomlplusplus::tomlplusplus)
