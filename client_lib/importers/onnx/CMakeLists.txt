nnd_library(nnd_onnx PUBLIC nnd_core PRIVATE nnd_emitter nnd_files FOLDERS operators)
nnd_warm_targets(nnd_onnx)
