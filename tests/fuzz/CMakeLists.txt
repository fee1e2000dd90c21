# These are for builds with sanitizers, which name them.
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL commands.c scratch.c)
target_link_libraries(fuzz_support PUBLIC commands)

add_executable(sweep EXCLUDE_FROM_ALL sweep.c)
target_link_libraries(sweep PRIVATE fuzz_support)

add_executable(fuzz EXCLUDE_FROM_ALL entry.c fuzz_activity.c fuzz_import.c fuzz_options.c
               fuzz_tape.c mutate.c mutate_chunks.c mutate_text.c)
target_link_libraries(fuzz PRIVATE fuzz_support cupti_source tape_writer cuda_headers)
if(STEPTAPE_SANITIZE MATCHES fuzzer-no-link)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    # Coverage is of the product alone.
    target_compile_options(fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
    target_compile_options(fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)
else()
    target_sources(fuzz PRIVATE driver.c)
endif()
# The mutators move times that are already absurd.
target_compile_options(fuzz PRIVATE -fwrapv)
