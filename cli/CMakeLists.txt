set_source_files_properties(recording/environment.c PROPERTIES
                            COMPILE_DEFINITIONS PROGRAM_TO_AGENT="${PROGRAM_TO_AGENT}")

add_executable(steptape
    advise.c command.c command_input.c doctor.c export.c export_kineto.c follow.c keep.c main.c memory.c probe.c
    diff.c path.c ranks.c run.c show.c steps.c summary.c timeline.c timeline_ranks.c top.c view_options.c
    exporters/chrome_trace.c exporters/cost_model.c exporters/flame_chart.c exporters/memory_log.c
    exporters/model_timeline.c exporters/output.c exporters/pprof.c exporters/run_metadata.c
    exporters/tfprof.c exporters/timeline.c exporters/timeline_memory.c
    exporters/kineto.c exporters/merged_timeline.c exporters/timeline_links.c
    recording/closing.c recording/environment.c recording/follower.c recording/job.c
    recording/results.c
    render/caveats.c render/ending.c render/interludes.c render/json.c render/kept.c
    render/memory_json.c render/memory_text.c render/summary_json.c render/summary_text.c
    render/checks.c render/comparison.c render/findings.c render/ranks_json.c render/ranks_text.c
    render/time_split.c
    render/table.c render/text.c render/top.c render/view_json.c render/view_text.c)
target_link_libraries(steptape PRIVATE profile proto library::cjson library::zlib m ${CMAKE_DL_LIBS})
