find_library(XNNPACK XNNPACK REQUIRED)
# A board may run a 32-bit system on a 64-bit kernel.
if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(architecture x86)
elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm)
else()
  set(architecture other)
endif()
nnd_library(nnd_tuned PUBLIC nnd_core nnd_shapes PRIVATE nnd_reference ${XNNPACK}
            FOLDERS gemm ir kernels kernels/portable kernels/${architecture} passes runtime
                    weights)

include(CheckLibraryExists)
check_library_exists(${XNNPACK} xnn_reshape_convolution2d_nhwc_f32 "" XNNPACK_RESHAPES)
set_source_files_properties(kernels/xnnpack.cc kernels/xnnpack_threads.cc PROPERTIES
                            COMPILE_DEFINITIONS NND_XNNPACK_RESHAPES=$<BOOL:${XNNPACK_RESHAPES}>)

if(NND_BUILD_TESTS)
  add_test(NAME nnd_pthreadpool_symbols
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=${XNNPACK} -DPROGRAM=$<TARGET_FILE:nnd>
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/kernels/xnnpack_symbols_test.cmake)
endif()

# A file named for an instruction set is compiled for it, and called only if the machine has it.
set(plain -ffp-contract=off)
set(avx2 -ffp-contract=fast -DNND_AVX2 -mavx2 -mfma -mf16c)
set(avx512 ${avx2} -DNND_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(avx512vnni ${avx512} -mavx512vnni)
# GCC's first scheduling pass moves loads so far up that sums are spilled.
set(neon -ffp-contract=fast -fno-math-errno -DNND_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
set(neondot ${neon} -march=armv8.2-a+dotprod)
set(neoni8mm ${neon} -march=armv8.2-a+dotprod+i8mm)
foreach(isa plain avx2 avx512 avx512vnni neon neondot neoni8mm)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_${isa}.cc)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${${isa}}"
                                                    SKIP_PRECOMPILE_HEADERS ON)
endforeach()

# Clang reports captures that only other instances of a template use.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(nnd_tuned PRIVATE -Wno-unused-lambda-capture)
endif()
