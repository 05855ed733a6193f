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
install(TARGETS ${targets} RUNTIME_DEPENDENCY_SET libraries
        RUNTIME DESTINATION nnd/bin LIBRARY DESTINATION nnd)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION nnd/lib
        PRE_EXCLUDE_REGEXES "^(ld-.*|libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\\+\\+)\\.so")
# A wheel holds no links, so each library is kept once, under the name that it is loaded by.
install(CODE [[
  file(GLOB names ${CMAKE_INSTALL_PREFIX}/nnd/lib/*)
  foreach(name ${names})
    if(IS_SYMLINK ${name})
      file(REAL_PATH ${name} file)
      file(RENAME ${file} ${name})
    endif()
  endforeach()
]])
install(DIRECTORY client_lib/python/nnd DESTINATION . PATTERN __pycache__ EXCLUDE)
