nnd_library(nnd_importers PUBLIC nnd_core PRIVATE nnd_files nnd_onnx nnd_tflite)
