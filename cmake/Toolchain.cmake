# Compiler, linker and output settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fno-semantic-interposition)
# Left to itself, GCC fuses multiplications and additions on Arm, and would round otherwise there.
# It also notes each argument that an older GCC passed otherwise.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options(-ffp-contract=off -Wno-psabi)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports these inside the standard library's own strings, vectors and optionals.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                      -Wno-stringop-overflow -Wno-stringop-overread)
else()
  # Clang reports this inside libstdc++ 12's own std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Sizes are 64 bits wide everywhere, and are checked where memory is mapped or allocated.
  add_compile_options(-Wno-narrowing)
endif()
if(NND_WERROR)
  add_compile_options(-Werror)
endif()
if(NND_SANITIZE)
  add_compile_options(-fsanitize=${NND_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NND_SANITIZE})
endif()
if(NND_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let checkouts in different folders share results. Without the sloppiness,
  # nothing that uses a precompiled header is cached. Depend mode saves a run of the preprocessor.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
  if(CMAKE_CROSSCOMPILING)
    # A cross-compiler looks only for a linker with its own prefix, or in such a folder.
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/linker)
    file(CREATE_LINK ${MOLD} ${PROJECT_BINARY_DIR}/linker/ld.mold SYMBOLIC)
    add_link_options(-B${PROJECT_BINARY_DIR}/linker)
  endif()
endif()

# A board may have more cores than it has memory to compile on. Only Ninja follows this.
cmake_host_system_information(RESULT memory_mb QUERY TOTAL_PHYSICAL_MEMORY)
set(NND_BUILD_MEMORY_MB ${memory_mb} CACHE STRING "What the build may use, in all")
set(job_mb 1500)
math(EXPR jobs "${NND_BUILD_MEMORY_MB} / ${job_mb}")
if(jobs EQUAL 0)
  set(jobs 1)
endif()
set(CMAKE_JOB_POOLS memory=${jobs})
set(CMAKE_JOB_POOL_COMPILE memory)
set(CMAKE_JOB_POOL_LINK memory)
