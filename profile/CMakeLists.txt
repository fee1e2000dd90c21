file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB tfprof_sources CONFIGURE_DEPENDS show/*.c tfprof/*.c)
add_library(profile STATIC ${sources})
target_link_libraries(profile PUBLIC proto tape_reader library::stb
                      PRIVATE library::demangler library::pcre2 library::xxhash library::zlib m)
# stb_ds shifts bytes into the sign bit when it hashes, and ends a struct with an array that goes on.
set_source_files_properties(base/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift,bounds)
# A file's figures may be absurd. Their sums then wrap, as tfprof's do, and are not undefined.
set_source_files_properties(${tfprof_sources} PROPERTIES COMPILE_OPTIONS -fwrapv)
