# simgpu: see docs/internals/simgpu.md. Nothing here is installed.

include(names.cmake)

# The stand-ins are preloaded into programs that have no sanitizer runtime, and they define what
# NVIDIA's headers declare, whether they need each parameter or not. Linker scripts pick exports.
add_compile_options(-fno-sanitize=all -Wno-unused-parameter)
add_link_options(-fno-sanitize=all LINKER:--no-undefined)
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/simgpu)
include_directories(SYSTEM ${generated})

add_library(simgpu_catalog STATIC common/catalog.c)

add_executable(simgpu launcher.c)
target_link_libraries(simgpu PRIVATE simgpu_catalog)

# Gives `target` a failing definition of each function in `list` that it does not define itself.
function(add_not_modelled target list status)
    add_library(${target}_not_modelled OBJECT common/not_modelled.c)
    target_compile_definitions(${target}_not_modelled
                               PRIVATE NAME_LIST="${list}" NOT_SUPPORTED=${status})
    target_compile_options(${target}_not_modelled PRIVATE -O0 -g0)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_not_modelled>)
endfunction()

add_library(simgpu_driver SHARED
    driver/clock.c driver/context.c driver/copy.c driver/device.c driver/errors.c driver/event.c
    driver/fault.c driver/graph.c driver/graph_capture.c driver/graph_edges.c
    driver/graph_generic.c driver/graph_launch.c driver/graph_nodes.c driver/graph_update.c
    driver/health.c driver/host_functions.c driver/kernel.c driver/ledger.c driver/lookup.c
    driver/memory.c driver/module.c driver/pool.c driver/settings.c driver/startup.c
    driver/stream.c driver/variables.c driver/virtual.c driver/work.c
    cupti/activity.c cupti/buffer.c cupti/buffers.c cupti/callbacks.c cupti/calls.c
    cupti/device_records.c cupti/external.c cupti/guard.c cupti/host_records.c cupti/incidents.c
    cupti/layout.c cupti/queries.c cupti/rules.c cupti/saved.c cupti/timestamps.c
    cupti/version_2.c)
set_target_properties(simgpu_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(simgpu_driver
                      PRIVATE cuda_headers simgpu_catalog Threads::Threads ${CMAKE_DL_LIBS})
add_not_modelled(simgpu_driver driver_functions.def 801)
export_only(simgpu_driver "" "cu[A-Z]*;simgpu_*")

add_library(simgpu_clock SHARED libraries/stepped_clock.c)
set_target_properties(simgpu_clock PROPERTIES OUTPUT_NAME simgpu-clock)
target_link_libraries(simgpu_clock PRIVATE cuda_headers simgpu_driver ${CMAKE_DL_LIBS})

add_library(simgpu_libraries SHARED
    libraries/cublas.c libraries/cudnn.c libraries/cudnn_recurrent.c libraries/exchange.c
    libraries/library.c libraries/nccl_collectives.c libraries/nccl_communicator.c
    libraries/nccl_ranges.c libraries/nccl_transfers.c)
set_target_properties(simgpu_libraries PROPERTIES OUTPUT_NAME simgpu-libraries)
target_link_libraries(simgpu_libraries PRIVATE cuda_headers simgpu_driver Threads::Threads rt
                                               ${CMAKE_DL_LIBS})
export_only(simgpu_libraries "" "cublas*;cudnn[A-Z]*;nccl*")

# An empty library for each that XLA opens by name. A handle to it searches the stand-ins, and then
# NVIDIA's library. Naming them as filters, unlike linking them, needs no copy of NVIDIA's here.
foreach(name cublas.so.12 cublas.so.13 cublasLt.so.12 cublasLt.so.13 cudnn.so.9 nccl.so.2)
    add_library(simgpu_front_${name} MODULE libraries/front.c)
    set_target_properties(simgpu_front_${name} PROPERTIES
                          PREFIX "" OUTPUT_NAME front-lib${name} SUFFIX "")
    target_link_options(simgpu_front_${name} PRIVATE LINKER:--auxiliary=libsimgpu-libraries.so
                                                     LINKER:--auxiliary=lib${name})
    add_dependencies(simgpu simgpu_front_${name})
endforeach()

add_library(simgpu_discovery SHARED libraries/discovery.c)
set_target_properties(simgpu_discovery PROPERTIES OUTPUT_NAME simgpu-discovery)
target_link_libraries(simgpu_discovery PRIVATE ${CMAKE_DL_LIBS})
# Its dlopen must end in a jump, whatever the type of the build.
target_compile_options(simgpu_discovery PRIVATE -O2 -foptimize-sibling-calls)

add_library(simgpu_nvml SHARED libraries/nvml.c libraries/nvml_health.c)
set_target_properties(simgpu_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_libraries(simgpu_nvml PRIVATE cuda_headers simgpu_driver Threads::Threads)
export_only(simgpu_nvml "" "nvml[A-Z]*")

add_dependencies(simgpu simgpu_driver simgpu_clock simgpu_discovery simgpu_libraries simgpu_nvml)

# Gives `target` NVIDIA's file name and symbol version, in a folder of its own.
function(pose_as target name major folder)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder})
    export_only(${target} lib${name}.so.${major} ${ARGN})
    target_link_libraries(${target} PRIVATE simgpu_driver)
    add_dependencies(simgpu ${target})
endfunction()

foreach(major ${CUDA_MAJORS})
    set(runtime simgpu_runtime_${major})
    add_library(${runtime} SHARED runtime/call.c runtime/device.c runtime/graph.c runtime/launch.c
                                  runtime/memory.c runtime/registry.c runtime/stream.c)
    target_compile_definitions(${runtime} PRIVATE RUNTIME_ERROR_LIST="runtime_errors_${major}.def")
    target_link_libraries(${runtime} PRIVATE cuda_headers_${major} Threads::Threads)
    add_not_modelled(${runtime} runtime_functions_${major}.def 801)
    pose_as(${runtime} cudart ${major} ${major} "*cuda*")
endforeach()

# The release in which each of these functions first appears.
set(cupti_arrivals
    12.2=cuptiGetErrorMessage
    12.3=cuptiGetGraphExecId 12.3=cuptiActivityEnableDeviceGraph
    12.5=cuptiActivityEnableRuntimeApi 12.5=cuptiActivityEnableDriverApi
    12.6=cuptiActivityEnableAllocationSource
    12.8=cuptiActivityEnableAllSyncRecords 12.8=cuptiActivityEnableHWTrace
    13.0=cuptiSubscribe_v2 13.0=cuptiActivityEnableCudaEventDeviceTimestamps
    13.2=cuptiActivityEnable_v2 13.2=cuptiActivityDisable_v2 13.2=cuptiActivityEnableAndDump_v2
    13.2=cuptiActivityGetAttribute_v2 13.2=cuptiActivitySetAttribute_v2
    13.2=cuptiActivityRegisterCallbacks_v2 13.2=cuptiActivityGetEnabledKinds
    13.2=cuptiActivityGetStructSize 13.2=cuptiGetEnabledCallbacks
    13.3=cuptiIsTracingSessionRunning 13.3=cuptiGetTimestamp_v2 13.3=cuptiActivityGetNextRecord_v2
    13.3=cuptiActivityGetNumDroppedRecords_v2)

# The headers at hand may be older than some of them.
string(REGEX MATCHALL "cupti[A-Za-z0-9_]+" late_functions "${cupti_arrivals}")
write_names(cupti_functions.def ${cupti_functions} ${late_functions})

add_library(simgpu_cupti OBJECT cupti/exports.c)
target_link_libraries(simgpu_cupti PRIVATE cuda_headers)
add_not_modelled(simgpu_cupti cupti_functions.def 27)

foreach(release 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5 future)
    string(REPLACE future 13.99 number ${release})
    string(SUBSTRING ${number} 0 2 major)
    set(absent "")
    foreach(arrival ${cupti_arrivals})
        if(arrival MATCHES "(.+)=(.+)" AND number VERSION_LESS CMAKE_MATCH_1)
            list(APPEND absent ${CMAKE_MATCH_2})
        endif()
    endforeach()
    add_library(simgpu_cupti_${release} SHARED $<TARGET_OBJECTS:simgpu_cupti>
                                               $<TARGET_OBJECTS:simgpu_cupti_not_modelled>)
    pose_as(simgpu_cupti_${release} cupti ${major} ${release} "cupti*" ${absent})
endforeach()

add_executable(simgpu-workload programs/workload.c)
target_link_libraries(simgpu-workload PRIVATE cuda_headers simgpu_runtime_${newest} simgpu_driver
                                              Threads::Threads ${CMAKE_DL_LIBS})

# It exports its clock_gettime, which so replaces glibc's for every library.
add_executable(simgpu-replay replay/player.c replay/script.c replay/scripted_clock.c)
target_link_libraries(simgpu-replay
                      PRIVATE cuda_headers simgpu_driver Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(simgpu-replay PRIVATE LINKER:--export-dynamic)
export_only(simgpu-replay "" clock_gettime)

# This one also runs on real GPUs, so it lies apart from the stand-ins and links none of them.
add_library(cupti-capture MODULE replay/capture.c)
set_target_properties(cupti-capture PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(cupti-capture PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
export_only(cupti-capture "" InitializeInjection)

add_library(simgpu-client MODULE programs/client.c)
target_link_libraries(simgpu-client PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(simgpu-client PRIVATE -Wno-cast-function-type)
export_only(simgpu-client "" "InitializeInjection*")

add_custom_target(simgpu_all)
add_dependencies(simgpu_all simgpu simgpu-workload simgpu-replay cupti-capture simgpu-client)
