# What is installed, in three components: "runtime" needs no compiler, "development" is for building
# clients and drivers, and "drivers" are the samples.
include(CMakePackageConfigHelpers)

set(programs nnd nnctl nnd-serve)
set(samples nnd-driver-minimal nnd-driver-sim nnd-driver-opencl)
add_custom_target(products DEPENDS ${programs} ${samples} neuralnetworks nnd_shared nnd_delegate
                                   nnd-driver-sdk)
install(TARGETS ${programs} COMPONENT runtime)
install(TARGETS ${samples} COMPONENT drivers)
install(FILES examples/digits/digits.tflite examples/digits/labels.txt examples/digits/seven.png
        DESTINATION ${CMAKE_INSTALL_DATADIR}/nnd/digits COMPONENT runtime)

# Libraries, each with a pkg-config file.
function(nnd_install_library target name package description)
  install(TARGETS ${target} EXPORT ${package}-config
          LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  file(RELATIVE_PATH to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
prefix=${pcfiledir}/@to_prefix@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Cflags: -I${prefix}@CMAKE_INSTALL_INCLUDEDIR@
Libs: -L${prefix}@CMAKE_INSTALL_LIBDIR@ -l@name@
]])
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT development)
endfunction()
# One library has both APIs. Only the C++ one asks for C++20.
set_target_properties(nnd_shared PROPERTIES EXPORT_NAME c)
add_library(nnd_cpp INTERFACE)
set_target_properties(nnd_cpp PROPERTIES EXPORT_NAME client)
target_link_libraries(nnd_cpp INTERFACE nnd_shared)
target_compile_features(nnd_cpp INTERFACE cxx_std_20)
install(TARGETS nnd_cpp EXPORT nnd-config)
nnd_install_library(neuralnetworks neuralnetworks nnd "The NNAPI C API, served by nnd")
nnd_install_library(nnd_shared nnd nnd "The C and C++20 APIs of nnd")
nnd_install_library(nnd-driver-sdk nnd-driver-sdk nnd-driver-sdk "The C++20 SDK for nnd's drivers")
install(TARGETS nnd_delegate LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
if(TARGET nnd_onnxruntime)
  add_dependencies(products nnd_onnxruntime)
  install(TARGETS nnd_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
if(TARGET nnd-driver-onnxruntime)
  add_dependencies(products nnd-driver-onnxruntime)
  install(TARGETS nnd-driver-onnxruntime COMPONENT runtime)
  install(FILES deploy/onnxruntime.env DESTINATION ${CMAKE_INSTALL_DATADIR}/nnd COMPONENT runtime)
endif()
install(DIRECTORY core/include/ client_lib/include/ driver_sdk/include/ TYPE INCLUDE
        COMPONENT development)
install(DIRECTORY proto/nnd TYPE INCLUDE COMPONENT development)

foreach(package nnd nnd-driver-sdk)
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/${package})
  write_basic_package_version_file(${package}-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(EXPORT ${package}-config NAMESPACE nnd:: DESTINATION ${folder} COMPONENT development)
  install(FILES ${PROJECT_BINARY_DIR}/${package}-config-version.cmake DESTINATION ${folder}
          COMPONENT development)
endforeach()

# The system daemon. Its settings go to /etc, where the unit looks, only for a system-wide prefix,
# and never over a file that is there.
file(GLOB units deploy/systemd/*.service deploy/systemd/*.socket)
install(FILES ${units} DESTINATION lib/systemd/system COMPONENT runtime)
foreach(kind sysusers tmpfiles)
  install(FILES deploy/systemd/nnd.${kind} DESTINATION lib/${kind}.d RENAME nnd.conf
          COMPONENT runtime)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS deploy/nnd.toml)
file(READ deploy/nnd.toml settings)
string(REPLACE "#drivers = []" "drivers = [\"nnd-driver\"]" settings "${settings}")
file(CONFIGURE OUTPUT nnd.toml CONTENT "@settings@" @ONLY)
install(FILES deploy/nginx.conf ${PROJECT_BINARY_DIR}/nnd.toml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/nnd COMPONENT runtime)
install(CODE "
  if(CMAKE_INSTALL_PREFIX MATCHES \"/usr(/local)?/?$\")
    string(REGEX REPLACE \"/usr(/local)?/?$\" /etc/nnd etc \"\${CMAKE_INSTALL_PREFIX}\")
    if(NOT EXISTS \"\$ENV{DESTDIR}\${etc}/nnd.toml\")
      file(INSTALL \"${PROJECT_BINARY_DIR}/nnd.toml\" DESTINATION \"\${etc}\")
    endif()
  endif()" COMPONENT runtime)

# Manuals. The pages are made from --help.
install(FILES CHANGELOG.md TYPE DOC COMPONENT runtime)
install(DIRECTORY docs/ TYPE DOC COMPONENT runtime)
foreach(program ${programs})
  install(FILES deploy/completion.bash RENAME ${program} COMPONENT runtime
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
add_custom_command(
  OUTPUT man/man1/nnd.1
  COMMAND ${PROJECT_SOURCE_DIR}/cmake/make-man-pages bin man/man1 ${PROJECT_VERSION}
          ${CMAKE_CROSSCOMPILING_EMULATOR}
  DEPENDS ${programs} cmake/make-man-pages)
add_custom_target(man_pages ALL DEPENDS man/man1/nnd.1)
add_dependencies(products man_pages)
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/man1 TYPE MAN COMPONENT runtime)

# Debian packages, which scripts/package makes.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "nnd maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Android's Neural Networks API for Linux, as a daemon")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME nnd)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The daemon, nnctl, nnd-serve and the libraries.")
file(GLOB CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA deploy/debian/*)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME nnd-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "Headers and build files for clients and drivers.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DRIVERS_PACKAGE_NAME nnd-sample-drivers)
set(CPACK_DEBIAN_DRIVERS_DESCRIPTION "The minimal, simulated and OpenCL drivers.")
foreach(component DEVELOPMENT DRIVERS)
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "nnd (= ${PROJECT_VERSION})")
endforeach()
if(NND_DEBIAN_ARCHITECTURE)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${NND_DEBIAN_ARCHITECTURE})
  # This machine's dpkg knows nothing of the libraries, so scripts/root has listed their packages.
  file(CONFIGURE OUTPUT shlibdeps @ONLY CONTENT [[#!/bin/sh
DEB_HOST_ARCH=@NND_DEBIAN_ARCHITECTURE@ exec dpkg-shlibdeps -L"@CMAKE_SYSROOT@/shlibs" \
  -l"@CMAKE_SYSROOT@/usr/lib/@CMAKE_LIBRARY_ARCHITECTURE@" \
  -l"@CMAKE_SYSROOT@/lib/@CMAKE_LIBRARY_ARCHITECTURE@" "$@"
]])
  file(CHMOD ${PROJECT_BINARY_DIR}/shlibdeps PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/shlibdeps.cmake)
  file(WRITE ${CPACK_PROJECT_CONFIG_FILE} "set(SHLIBDEPS_EXECUTABLE ${PROJECT_BINARY_DIR}/shlibdeps)")
endif()
include(CPack)
