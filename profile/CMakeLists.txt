set(tfprof_sources
    show/graph.c show/graph_of_model.c show/graph_of_profile.c show/patterns.c show/tree.c
    show/view.c tfprof/checkers.c tfprof/device_use.c tfprof/execs.c tfprof/from_profile.c
    tfprof/graph_def.c tfprof/history.c tfprof/model.c tfprof/profile_proto.c tfprof/step_stats.c)
add_library(profile STATIC
    accounting.c detail.c digest_reader.c digest_writer.c memory_views.c node_names.c profile.c
    rankings.c ${tfprof_sources}
    analysis/clocks.c analysis/comparison.c analysis/critical_path.c analysis/dependencies.c
    analysis/findings.c analysis/hangs.c host_activity.c matching.c
    analysis/rank_figures.c analysis/ranks.c analysis/statistics.c analysis/time_split.c
    base/containers.c base/error.c base/intervals.c base/kernel_names.c base/map.c
    base/strings.c
    inputs/decimal.c inputs/import_events.c inputs/input.c inputs/json_lexer.c
    inputs/kineto_input.c inputs/memory_log_input.c inputs/model_input.c inputs/rolled_tape.c
    inputs/tape_files.c inputs/tape_input.c inputs/tfprof_files.c inputs/tfprof_input.c
    inputs/memory_log_text.c inputs/paths.c inputs/progress.c inputs/raw_file.c inputs/source.c
    inputs/tfprof_kinds.c inputs/trace_damage.c inputs/trace_json.c inputs/trace_mending.c
    reducer/apply.c reducer/block_kinds.c reducer/collectives.c reducer/contexts.c reducer/cuts.c
    reducer/cycle.c
    reducer/driver_memory.c reducer/forward_ops.c reducer/gaps.c reducer/graph_calls.c
    reducer/growth.c reducer/host.c
    reducer/host_state.c reducer/inference.c reducer/interludes.c reducer/keeper.c
    reducer/launches.c reducer/ledgers.c reducer/ledgers_results.c reducer/ledgers_state.c
    reducer/lookout.c reducer/nodes.c reducer/placing.c
    reducer/queue.c reducer/reducer.c reducer/resume.c
    reducer/screening.c reducer/slices.c reducer/sorter.c reducer/step_finder.c
    reducer/step_finder_state.c reducer/step_marker.c reducer/totals.c reducer/updates.c
    reducer/idle_causes.c reducer/split.c reducer/time_ledger.c reducer/work_runs.c)
target_link_libraries(profile PUBLIC proto tape_reader library::stb
                      PRIVATE library::demangler library::pcre2 library::xxhash library::zlib m)
# stb_ds shifts bytes into the sign bit when it hashes, and ends a struct with an array that goes on.
set_source_files_properties(base/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift,bounds)
# A file's figures may be absurd. Their sums then wrap, as tfprof's do, and are not undefined.
set_source_files_properties(${tfprof_sources} PROPERTIES COMPILE_OPTIONS -fwrapv)
