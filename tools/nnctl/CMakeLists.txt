find_package(nlohmann_json REQUIRED)
nnd_library(nnd_nnctl PUBLIC nnd_runner nnd_nnctl_files PRIVATE nnd_conform nnd_caller nlohmann_json::nlohmann_json
            FOLDERS commands)
nnd_program(nnctl nnd_nnctl)
# Parsing a command line takes no time, and optimizing CLI11 takes long.
target_compile_options(nnctl PRIVATE -O0)
