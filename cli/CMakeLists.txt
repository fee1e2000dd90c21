set_source_files_properties(recording/environment.c PROPERTIES
                            COMPILE_DEFINITIONS PROGRAM_TO_AGENT="${PROGRAM_TO_AGENT}")

add_subdirectory(report)

add_library(commands OBJECT
    advise.c command.c command_input.c diff.c doctor.c export.c export_kineto.c follow.c help.c
    keep.c memory.c next.c path.c probe.c ranks.c report.c run.c show.c steps.c suggestion.c
    summary.c timeline.c timeline_ranks.c top.c view_options.c
    exporters/chrome_trace.c exporters/cost_model.c exporters/flame_chart.c exporters/kineto.c
    exporters/memory_log.c exporters/merged_timeline.c exporters/model_timeline.c exporters/output.c
    exporters/pprof.c exporters/run_metadata.c exporters/tfprof.c exporters/timeline.c
    exporters/timeline_links.c exporters/timeline_memory.c
    recording/closing.c recording/environment.c recording/follower.c recording/job.c
    recording/result_files.c recording/results.c recording/run_report.c
    render/caveats.c render/characters.c render/checks.c render/comparison.c render/csv.c
    render/ending.c render/findings.c render/fitting.c render/interludes.c render/json.c
    render/kept.c render/memory_csv.c render/memory_json.c render/memory_text.c
    render/path.c render/progress_bar.c render/ranks_csv.c render/ranks_json.c render/ranks_text.c
    render/shell_word.c render/steps_csv.c render/steps_json.c render/steps_text.c
    render/summary_csv.c render/summary_json.c render/summary_text.c render/table.c
    render/terminal.c render/text.c render/time_split.c render/top.c render/view_csv.c
    render/view_json.c render/view_notes.c render/view_text.c
    report/html.c report/kept_steps.c report/memory.c report/memory_course.c report/ranks.c
    report/report.c report/sections.c report/steps.c report/tables.c)
target_link_libraries(commands PUBLIC profile proto report_page
                      library::cjson library::zlib m ${CMAKE_DL_LIBS})

add_executable(steptape main.c)
target_link_libraries(steptape PRIVATE commands)
