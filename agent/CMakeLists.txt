add_library(agent SHARED api.c chosen_ranks.c dlsym.c exits.c follower.c glances.c gpu_ledgers.c
            growing_sizes.c libraries.c lifecycle.c readable.c settings.c symbols.c warden.c
            live.c returned_objects.c wire.c
            jax/adapter.c jax/array_types.c jax/arrays.c jax/call_memory.c jax/compilations.c
            jax/executables.c jax/executions.c jax/handles.c jax/hlo.c jax/hlo_costs.c
            jax/op_paths.c jax/pjrt.c jax/plugin.c jax/pools.c jax/profiler.c jax/programs.c jax/ranges.c
            jax/saves.c jax/sources.c jax/spans.c jax/waits.c
            nvml/api.c nvml/gate.c nvml/kinship.c nvml/poller.c nvml/processes.c nvml/readings.c
            python/api.c python/dicts.c python/errors.c python/files.c python/frames.c
            python/layout.c python/objects.c python/safe_point.c python/collector.c
            python/cells.c python/line_table.c python/other_frames.c python/other_threads.c
            python/sampler.c python/stack_text.c
            pytorch/adapter.c pytorch/allocator.c pytorch/context.c pytorch/labels.c
            pytorch/modules.c pytorch/ops.c pytorch/paths.c pytorch/block_choice.c
            pytorch/clues.c pytorch/dynamo.c pytorch/dynamo_reasons.c pytorch/inductor.c
            pytorch/compiled_steps.c pytorch/landmarks.c pytorch/model_calls.c
            pytorch/new_tensors.c pytorch/operands.c pytorch/pool_errors.c pytorch/process_group.c
            pytorch/record_function.c pytorch/roles.c pytorch/roots.c pytorch/shapes.c
            pytorch/stack.c pytorch/strays.c pytorch/survey.c pytorch/tensors.c
            tensorflow/adapter.c tensorflow/api.c tensorflow/bfc.c tensorflow/calls.c
            tensorflow/completion.c tensorflow/coverage.c tensorflow/functions.c
            tensorflow/gpu_memory.c tensorflow/host_memory.c tensorflow/kernels.c
            tensorflow/ops.c tensorflow/plain_allocator.c tensorflow/purpose.c
            tensorflow/sessions.c)
set_target_properties(agent PROPERTIES OUTPUT_NAME steptape
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# zstd is linked in and hidden, so that the agent needs only glibc and cannot clash with the job's.
target_link_libraries(agent PRIVATE host_timers cupti_source tape_writer ${ZSTD_ARCHIVE}
                      library::xxhash ${CMAKE_DL_LIBS})
set_source_files_properties(follower.c PROPERTIES
                            COMPILE_DEFINITIONS AGENT_TO_PROGRAM="${AGENT_TO_PROGRAM}")
target_compile_options(agent PRIVATE -fno-plt)
# Bound at load, so that no hook enters the loader; never unloaded, because CUDA keeps our pointers.
target_link_options(agent PRIVATE LINKER:-z,now,-z,nodelete,-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The framework evicts our variables from the cache between two events. Sorted by alignment, the
# small ones share a few lines and pages, and are not strewn among tables of many megabytes.
target_link_options(agent PRIVATE -fdata-sections LINKER:--sort-section=alignment)
if(NOT STEPTAPE_SANITIZE)
    # A call that an old glibc lacks must fail the build, and not every job that preloads us.
    target_link_options(agent PRIVATE LINKER:--no-undefined)
endif()
