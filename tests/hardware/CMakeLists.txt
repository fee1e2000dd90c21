# The hardware kit's own programs: see docs/internals/hardware-kit.md. build-kit gathers them.

set(CMAKE_C_VISIBILITY_PRESET default)
# Each finds its libraries relative to itself, and none names the build folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# The driver injects the very library that cupti-probe links, so the two share its state.
add_library(cupti_probe_client SHARED probes/calls.c probes/client.c probes/facts.c probes/loans.c
                                      probes/records.c)
set_target_properties(cupti_probe_client PROPERTIES OUTPUT_NAME cupti-probe)
target_link_libraries(cupti_probe_client PUBLIC cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cupti_probe_client PRIVATE LINKER:-Bsymbolic)

add_executable(cupti-probe
    probes/attaching.c probes/buffering.c probes/callbacks.c probes/capture.c probes/delivery.c
    probes/devices.c probes/gpu.c probes/graphs.c probes/main.c probes/memory.c probes/returning.c
    probes/sharing.c probes/streams.c)
set_target_properties(cupti-probe PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
target_link_libraries(cupti-probe PRIVATE cupti_probe_client)

add_library(nvtx-listener MODULE probes/facts.c probes/nvtx_listener.c)
target_link_libraries(nvtx-listener PRIVATE cuda_headers ${CMAKE_DL_LIBS})

# The CLI's own objects, linked to find their libraries in the kit. An RPATH, unlike a RUNPATH, also
# serves those libraries' needs; and unlike LD_LIBRARY_PATH, it does not reach the job.
add_executable(steptape-relocatable EXCLUDE_FROM_ALL $<TARGET_OBJECTS:steptape>
               $<TARGET_OBJECTS:commands>)
add_dependencies(steptape-relocatable steptape)
set_target_properties(steptape-relocatable PROPERTIES LINKER_LANGUAGE C
                      INSTALL_RPATH $ORIGIN/../lib/steptape)
target_link_options(steptape-relocatable PRIVATE LINKER:--disable-new-dtags,--as-needed)

# The shared C++ runtime needs a newer glibc than all the rest, and only its demangler is used.
if(CXX_SUPPORT_ARCHIVE)
    target_link_options(steptape-relocatable PRIVATE LINKER:--undefined=__cxa_demangle)
    target_link_libraries(steptape-relocatable PRIVATE ${CXX_SUPPORT_ARCHIVE})
endif()
target_link_libraries(steptape-relocatable PRIVATE $<TARGET_PROPERTY:steptape,LINK_LIBRARIES>)
