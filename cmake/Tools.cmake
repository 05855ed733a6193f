# Sets NND_TOOLS to the folder that scripts/setup and scripts/root fill.
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(NND_TOOLS "$ENV{XDG_CACHE_HOME}/nnd-dev")
else()
  set(NND_TOOLS "$ENV{HOME}/.cache/nnd-dev")
endif()
