add_library(host_timers OBJECT budget.c iterations.c loops.c nvtx.c nvtx_payload.c nvtx_strings.c
            selection.c shape_sampling.c step_counter.c timers.c)
target_link_libraries(host_timers PRIVATE cuda_headers)
# NVTX's tables hold every function under one pointer type.
set_source_files_properties(nvtx.c PROPERTIES COMPILE_OPTIONS -Wno-cast-function-type)
