nnd_library(nnd_calibration PUBLIC nnd_placement PRIVATE spdlog::spdlog)
