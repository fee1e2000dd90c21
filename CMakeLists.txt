cmake_minimum_required(VERSION 3.18)
project(steptape VERSION 0.1.0 LANGUAGES C)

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
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Werror)
if(STEPTAPE_SANITIZE)
    add_compile_options(-fsanitize=${STEPTAPE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${STEPTAPE_SANITIZE})
endif()

# The event path and the reducer are many small calls across files.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_ipo)
if(has_ipo AND NOT STEPTAPE_SANITIZE)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# Headers are included by their path from the root, so each use of a folder can be seen.
include_directories(${PROJECT_SOURCE_DIR})
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(cmake/CudaHeaders.cmake)
enable_testing()

foreach(folder tape host_timers cupti agent proto profile cli)
    add_subdirectory(${folder})
endforeach()
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
foreach(folder samples tests/simgpu tests/unit tests/programs tests/hardware tests/bench)
    add_subdirectory(${folder})
endforeach()
