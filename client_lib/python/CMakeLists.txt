# build/python/nnd: the package in nnd/, and its extension module.
set(package ${PROJECT_BINARY_DIR}/python/nnd)
# The module uses Python's stable ABI, so the headers of any version from 3.9 on will do.
pkg_check_modules(PYTHON REQUIRED python3>=3.9)

add_library(nnd_python MODULE arrays.cc module.cc reports.cc)
nnd_batch_sources(nnd_python arrays.cc module.cc reports.cc)
target_include_directories(nnd_python SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})
target_compile_definitions(nnd_python PRIVATE Py_LIMITED_API=0x03090000)
target_link_libraries(nnd_python PRIVATE nnd_runner)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(nnd_python PRIVATE LINKER:--version-script=${exports},--gc-sections)
set_target_properties(
  nnd_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                        LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/nnd nnd/*.py*)
foreach(file ${files} py.typed)
  configure_file(nnd/${file} ${package}/${file} COPYONLY)
endforeach()
