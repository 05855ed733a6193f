nnd_library(nnd_proto PUBLIC nnd_core FOLDERS messages)
