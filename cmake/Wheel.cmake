# The Python wheel: the package, the daemon, nnctl, and the libraries that they need beyond the C and
# C++ runtimes. pyproject.toml builds it.
set(targets nnd nnctl nnd_python)
if(TARGET nnd_delegate)
  list(APPEND targets nnd_delegate)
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
install(DIRECTORY client_lib/python/nnd DESTINATION . PATTERN __pycache__ EXCLUDE)
