file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(profile STATIC ${sources})
target_link_libraries(profile PUBLIC tape_reader library::stb library::utf8proc
                      PRIVATE library::demangler library::xxhash library::zlib m)
# stb_ds shifts bytes into the sign bit when it hashes, and ends a struct with an array that goes on.
set_source_files_properties(base/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift,bounds)
# Calls of its handlers appear only as code is generated, too late for link-time optimisation.
set_source_files_properties(base/overflow.c PROPERTIES COMPILE_OPTIONS -fno-lto)
if(STEPTAPE_SANITIZE MATCHES undefined)
    set_source_files_properties(base/overflow.c PROPERTIES COMPILE_DEFINITIONS STEPTAPE_SANITIZED)
endif()
