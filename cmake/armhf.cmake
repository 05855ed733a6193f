# The toolchain file for 32-bit Arm. scripts/build installs what it names.
set(NND_DEBIAN_ARCHITECTURE armhf)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_LIBRARY_ARCHITECTURE arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
