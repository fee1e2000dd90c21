# What the agent and the analysis share. Each links zstd in its own way.
add_library(tape_format STATIC allowance.c chunk.c codec.c cycle.c folder.c label_patterns.c live.c marker.c
            options.c process.c rank.c records.c storage.c summary.c wrapping.c)
target_include_directories(tape_format SYSTEM PRIVATE ${zstd_INCLUDE_DIR})
target_link_libraries(tape_format PRIVATE library::xxhash)

add_library(tape_writer STATIC label_names.c names.c own_rank.c recorder.c rings.c segments.c threads.c
            warnings.c writer.c)
target_link_libraries(tape_writer PUBLIC tape_format Threads::Threads PRIVATE library::xxhash)

add_library(tape_reader STATIC chunk_reader.c reader.c)
target_link_libraries(tape_reader PUBLIC tape_format library::zstd)
