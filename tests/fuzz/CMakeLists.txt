add_executable(fuzz commands.c entry.c fuzz_activity.c fuzz_import.c fuzz_options.c fuzz_tape.c
               mutate.c mutate_chunks.c mutate_text.c)
target_link_libraries(fuzz PRIVATE commands cupti_source tape_writer cuda_headers)
if(STEPTAPE_SANITIZE MATCHES fuzzer-no-link)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    # Coverage is of the product alone.
    target_compile_options(fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
else()
    target_sources(fuzz PRIVATE driver.c)
endif()
# The mutators move times that are already absurd.
target_compile_options(fuzz PRIVATE -fwrapv)
