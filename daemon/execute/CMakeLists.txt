nnd_library(nnd_execute PUBLIC nnd_plan PRIVATE nnd_log nnd_shapes nnd_reference)
