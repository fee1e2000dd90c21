cmake_minimum_required(VERSION 3.18)
project(steptape VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Also build the tests, the samples and simgpu" ON)
option(STEPTAPE_WERROR "Treat warnings as errors" ${BUILD_TESTING})
option(STEPTAPE_CARRY_LIBRARIES "Install the program with its libraries, as in a wheel" OFF)
set(STEPTAPE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE STEPTAPE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2)
# A tape must give the same figures on every processor. Left to itself, aarch64 has unsigned
# characters, and rounds a product and a sum once where x86-64 rounds twice.
add_compile_options(-fsigned-char -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    # NVIDIA's kernels for Grace have 64 KiB pages.
    add_link_options(LINKER:-z,max-page-size=65536,-z,common-page-size=65536)
endif()
if(STEPTAPE_WERROR)
    add_compile_options(-Werror)
endif()
if(STEPTAPE_SANITIZE)
    add_compile_options(-fsanitize=${STEPTAPE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${STEPTAPE_SANITIZE})
    # Unlike gcc's, this check refuses glibc's obstack macros, which add a pointer to NULL.
    add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
endif()

# The event path and the reducer are many small calls across files.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_ipo)
if(has_ipo AND NOT STEPTAPE_SANITIZE AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# Headers are included by their path from the root, so each use of a folder can be seen.
include_directories(${PROJECT_SOURCE_DIR})
find_package(Threads REQUIRED)
include(cmake/Libraries.cmake)
include(cmake/CudaHeaders.cmake)
include(cmake/Layout.cmake)

foreach(folder tape host_timers cupti agent proto profile tfprof cli)
    add_subdirectory(${folder})
endforeach()
# No sum of a file's figures may wrap unnoticed. These checks need no runtime library: their handlers
# are in profile/base/overflow.c. Sanitizers use their own, and stop unless they are fuzzing.
set(on_overflow -fsanitize=signed-integer-overflow -fsanitize-recover=signed-integer-overflow)
foreach(target profile tfprof commands)
    target_compile_options(${target} PRIVATE ${on_overflow})
endforeach()
include(cmake/Install.cmake)

if(BUILD_TESTING)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    find_package(PkgConfig REQUIRED)
    enable_testing()
    foreach(folder samples tests/simgpu tests/unit tests/fuzz tests/programs tests/hardware
                   tests/bench tests/ordering)
        add_subdirectory(${folder})
    endforeach()
endif()
