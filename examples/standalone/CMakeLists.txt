# A project of its own, which builds some of the examples against an installed nnd.
cmake_minimum_required(VERSION 3.16)
project(examples LANGUAGES C CXX)

find_package(nnd REQUIRED)
add_executable(dense ../c/dense.c)
target_link_libraries(dense PRIVATE nnd::neuralnetworks)
add_executable(shapes ../cpp/shapes.cc)
target_link_libraries(shapes PRIVATE nnd::client)
add_executable(run_model ../c/run_model.c)
target_link_libraries(run_model PRIVATE nnd::c)
add_executable(camera ../cpp/camera.cc)
target_link_libraries(camera PRIVATE nnd::client)
