find_library(XNNPACK XNNPACK REQUIRED)
nnd_library(nnd_tuned PUBLIC nnd_core nnd_shapes PRIVATE nnd_reference ${XNNPACK}
            FOLDERS gemm ir kernels kernels/x86 passes runtime weights)

if(NND_BUILD_TESTS)
  add_test(NAME nnd_pthreadpool_symbols
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=${XNNPACK} -DPROGRAM=$<TARGET_FILE:nnd>
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/kernels/xnnpack_symbols_test.cmake)
endif()

# A file named for an instruction set is compiled for it, and called only if the machine has it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -ffp-contract=fast -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(avx512vnni ${avx512} -mavx512vnni)
  foreach(isa avx2 avx512 avx512vnni)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_${isa}.cc)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${${isa}}"
                                                      SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
endif()

# Clang reports captures that only other instances of a template use.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(nnd_tuned PRIVATE -Wno-unused-lambda-capture)
endif()
