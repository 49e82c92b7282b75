set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(BENNU_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
option(BENNU_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

# Without -ffp-contract=off, a replay on another CPU could round differently from the first run.
add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers -ffp-contract=off)
# g++ 12 reports overlapping copies inside std::string's operator+ that cannot happen (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Files beyond 2 GiB. The width of time_t stays as the system's libraries have it, as it is in their interfaces.
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)")
  # A char is signed, as on x86, so that a replay gives the same. The notes are on how g++ before 10 passed arguments.
  add_compile_options(-fsigned-char -Wno-psabi)
endif()
if(BENNU_WERROR)
  add_compile_options(-Werror)
endif()

if(BENNU_SANITIZE)
  add_compile_options(-fsanitize=${BENNU_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BENNU_SANITIZE})
endif()

find_program(BENNU_CCACHE ccache)
if(BENNU_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
                                  ${BENNU_CCACHE})
endif()

find_program(BENNU_MOLD mold)
if(BENNU_MOLD AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=mold)
endif()
