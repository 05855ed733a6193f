# The Python wheel: the package, the daemon, nnctl, and the libraries that they need beyond the C and
# C++ runtimes. pyproject.toml builds it.
set(targets nnd nnctl nnd_python nnd_delegate)
if(TARGET nnd_onnxruntime)
  list(APPEND targets nnd_onnxruntime)
endif()
add_custom_target(wheel DEPENDS ${targets})
foreach(target ${targets})
  # Unlike RUNPATH, RPATH also finds the libraries' own libraries.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../lib")
endforeach()
install(TARGETS ${targets} RUNTIME DESTINATION nnd/bin LIBRARY DESTINATION nnd)
list(TRANSFORM targets REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
# A wheel holds no links, so each library is kept once, under the name that it is loaded by.
string(CONFIGURE [[
  set(CMAKE_OBJDUMP "@CMAKE_OBJDUMP@")
  file(GET_RUNTIME_DEPENDENCIES MODULES @files@ RESOLVED_DEPENDENCIES_VAR libraries
       DIRECTORIES "@CMAKE_SYSROOT@/usr/lib/@CMAKE_LIBRARY_ARCHITECTURE@"
                   "@CMAKE_SYSROOT@/lib/@CMAKE_LIBRARY_ARCHITECTURE@"
       PRE_EXCLUDE_REGEXES "^(ld-.*|libc|libm|libdl|librt|libpthread|libgcc_s|libstdc[+][+])[.]so")
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} file)
    file(INSTALL ${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/nnd/lib RENAME ${name} TYPE FILE)
  endforeach()
]] code @ONLY)
install(CODE "${code}")
install(DIRECTORY client_lib/python/nnd DESTINATION . PATTERN __pycache__ EXCLUDE)
