nnd_library(nnd_ipc PUBLIC nnd_core FOLDERS messages)
