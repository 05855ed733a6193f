# A vendor's project. Copy this beside a copy of sample_drivers/minimal/main.cc to start one.
cmake_minimum_required(VERSION 3.16)
project(my_driver LANGUAGES CXX)

find_package(nnd-driver-sdk REQUIRED)
add_executable(my-driver main.cc)
target_link_libraries(my-driver PRIVATE nnd::driver_sdk)
