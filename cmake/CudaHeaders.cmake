# Finds NVIDIA's headers. No CUDA library is ever linked.
#
#   cuda_headers_12, cuda_headers_13   one target for each major version that was found
#   CUDA_MAJORS                        those versions
#   cuda_headers                       the newest of them
#
# Pinned wheels come first, as tools/cuda-headers unpacks them or pip installs them for a build; then
# an installed toolkit.

set(STEPTAPE_CUDA_ROOTS "" CACHE STRING "Folders whose include/ holds CUDA and CUPTI headers")

set(CUDA_MAJORS "")
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE wheel_roots)
foreach(root ${STEPTAPE_CUDA_ROOTS} ${wheel_roots} $ENV{CUDA_HOME} /usr/local/cuda /usr)
    set(includes "")
    foreach(folder include extras/CUPTI/include)
        if(EXISTS ${root}/${folder}/cupti.h)
            set(includes ${root}/include ${root}/${folder})
        endif()
    endforeach()
    if(NOT includes OR NOT EXISTS ${root}/include/cuda.h)
        continue()
    endif()
    file(STRINGS ${root}/include/cuda.h definition REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9][0-9]" major "${definition}")
    if(major MATCHES "^1[23]$" AND NOT TARGET cuda_headers_${major})
        message(STATUS "CUDA ${major} headers: ${root}")
        add_library(cuda_headers_${major} INTERFACE)
        target_include_directories(cuda_headers_${major} SYSTEM INTERFACE ${includes})
        list(APPEND CUDA_MAJORS ${major})
    endif()
endforeach()

if(NOT CUDA_MAJORS)
    message(FATAL_ERROR "No CUDA 12 or 13 headers with CUPTI were found. Set CUDA_HOME to a "
            "toolkit, or fetch the headers alone:\n"
            "  cmake -DSTEPTAPE_CUDA_ROOTS=\"$(tools/cuda-headers 13.2)\" ...")
endif()
list(SORT CUDA_MAJORS)
list(GET CUDA_MAJORS -1 newest)
add_library(cuda_headers ALIAS cuda_headers_${newest})
