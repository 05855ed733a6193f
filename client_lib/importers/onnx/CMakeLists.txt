nnd_library(nnd_onnx PUBLIC nnd_core PRIVATE nnd_emitter nnd_files FOLDERS operators)
# Importing is bound by copying weights, not by this code, so it is built small and quickly.
target_compile_options(nnd_onnx PRIVATE $<$<CONFIG:Release>:-O1>)
