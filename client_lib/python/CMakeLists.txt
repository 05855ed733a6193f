# build/python/nnd: the package in nnd/, and its extension module.
set(package ${PROJECT_BINARY_DIR}/python/nnd)
# The module uses Python's stable ABI, so the headers of any version from 3.9 on will do.
pkg_check_modules(PYTHON REQUIRED python3>=3.9)

add_library(nnd_python MODULE module.cc)
target_include_directories(nnd_python SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})
target_compile_definitions(nnd_python PRIVATE Py_LIMITED_API=0x03090000)
target_link_libraries(nnd_python PRIVATE nnd_runner)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(nnd_python PRIVATE LINKER:--version-script=${exports},--gc-sections)
set_target_properties(
  nnd_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                        LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})

foreach(file __init__.py _native.pyi py.typed)
  configure_file(nnd/${file} ${package}/${file} COPYONLY)
endforeach()
