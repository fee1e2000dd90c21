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

# A framework needs nothing but its own file: frameworks/NAME.c, which defines NAME_framework.
set(each_framework "")
foreach(source ${sources})
    if(source MATCHES "/frameworks/([a-z0-9_]+)\\.c$")
        set(name ${CMAKE_MATCH_1})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
        file(STRINGS ${source} definition REGEX "^const struct framework ${name}_framework")
        if(definition)
            string(APPEND each_framework " X(${name})")
        endif()
    endif()
endforeach()
file(CONFIGURE OUTPUT each_framework.h CONTENT "#define EACH_FRAMEWORK(X)${each_framework}\n")
target_include_directories(profile PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
