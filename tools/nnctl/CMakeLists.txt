find_package(nlohmann_json REQUIRED)
nnd_library(nnd_nnctl PUBLIC nnd_runner nnd_nnctl_files PRIVATE nnd_conform nnd_caller nlohmann_json::nlohmann_json
            FOLDERS commands)
nnd_program(nnctl nnd_nnctl)
nnd_cold_targets(nnctl nnd_nnctl)
