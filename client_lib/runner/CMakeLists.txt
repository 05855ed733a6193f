nnd_library(nnd_runner PUBLIC nnd_array nnd_client nnd_importers PRIVATE nnd_caller)
