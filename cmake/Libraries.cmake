# Finds other people's libraries, and names everything that is missing in one message.
#
#   library::NAME         one target for each
#   ZSTD_ARCHIVE          zstd for the agent
#   PROTOC, PROTOC_C      the protobuf compiler, and its plug-in for C
#   STEPTAPE_CHART_JS     the report's chart library, and with _LICENCE its licence
#
# With STEPTAPE_CARRY_LIBRARIES the program takes an archive where there is one. The others are
# listed in SHARED_LIBRARIES, for CarryLibraries.cmake.

set(SHARED_LIBRARIES "")
set(missing_debian "")
set(missing_fedora "")

macro(note_missing debian fedora)
    list(APPEND missing_debian ${debian})
    list(APPEND missing_fedora ${fedora})
endmacro()

# `file` is the library's name without lib and suffix, or "" if the header is all of it.
macro(find_dependency_library name header file debian fedora)
    add_library(library::${name} INTERFACE IMPORTED)
    find_path(${name}_INCLUDE_DIR ${header})
    set(binary "")
    if(NOT "${file}" STREQUAL "")
        if(STEPTAPE_CARRY_LIBRARIES)
            find_library(${name}_LIBRARY NAMES lib${file}.a ${file} NAMES_PER_DIR)
        else()
            find_library(${name}_LIBRARY ${file})
        endif()
        set(binary ${${name}_LIBRARY})
    endif()
    if(NOT ${name}_INCLUDE_DIR OR binary MATCHES "-NOTFOUND$")
        note_missing(${debian} ${fedora})
    else()
        target_include_directories(library::${name} INTERFACE ${${name}_INCLUDE_DIR})
        target_link_libraries(library::${name} INTERFACE ${binary})
        if(binary MATCHES "\\.so$")
            list(APPEND SHARED_LIBRARIES ${binary})
        endif()
    endif()
endmacro()

find_dependency_library(cjson cjson/cJSON.h cjson libcjson-dev cjson-devel)
find_dependency_library(pcre2 pcre2.h pcre2-8 libpcre2-dev pcre2-devel)
find_dependency_library(protobuf-c protobuf-c/protobuf-c.h protobuf-c libprotobuf-c-dev
                        protobuf-c-devel)
find_dependency_library(stb stb/stb_ds.h "" libstb-dev stb_ds-devel)
find_dependency_library(utf8proc utf8proc.h utf8proc libutf8proc-dev utf8proc-devel)
find_dependency_library(xxhash xxhash.h "" libxxhash-dev xxhash-devel)
find_dependency_library(zlib zlib.h z zlib1g-dev zlib-devel)
find_dependency_library(zstd zstd.h zstd libzstd-dev libzstd-devel)
# Its archive calls libpthread, which is apart from libc before glibc 2.34.
target_link_libraries(library::zstd INTERFACE Threads::Threads)

find_library(ZSTD_ARCHIVE libzstd.a)
if(NOT ZSTD_ARCHIVE)
    note_missing(libzstd-dev libzstd-static)
endif()

find_program(PROTOC protoc)
if(NOT PROTOC)
    note_missing(protobuf-compiler protobuf-compiler)
endif()
find_program(PROTOC_C protoc-gen-c)
if(NOT PROTOC_C)
    note_missing(protobuf-c-compiler protobuf-c-compiler)
endif()

find_file(STEPTAPE_CHART_JS chart.min.js NO_DEFAULT_PATH
          PATHS ENV STEPTAPE_CHART_JS_FOLDER /usr/share/javascript/chart.js)
get_filename_component(chart_folder ${STEPTAPE_CHART_JS} DIRECTORY)
find_file(STEPTAPE_CHART_JS_LICENCE NAMES LICENSE.md copyright NO_DEFAULT_PATH
          PATHS ${chart_folder}/.. /usr/share/doc/libjs-chart.js)
if(NOT STEPTAPE_CHART_JS OR NOT STEPTAPE_CHART_JS_LICENCE)
    note_missing(libjs-chart.js npm)
    string(CONCAT chart_remedy "                        npm install chart.js@3\n"
           "                        export STEPTAPE_CHART_JS_FOLDER=$PWD/node_modules/chart.js/dist\n")
endif()

# The C++ runtime is needed only for its demangler. An old system's own cannot read new names.
find_library(CXX_SUPPORT_ARCHIVE libsupc++.a PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
add_library(library::demangler INTERFACE IMPORTED)
if(STEPTAPE_CARRY_LIBRARIES AND CXX_SUPPORT_ARCHIVE)
    target_link_libraries(library::demangler INTERFACE ${CXX_SUPPORT_ARCHIVE})
else()
    target_link_libraries(library::demangler INTERFACE -l:libstdc++.so.6)
endif()

if(missing_debian)
    list(REMOVE_DUPLICATES missing_debian)
    list(JOIN missing_debian " " missing_debian)
    list(JOIN missing_fedora " " missing_fedora)
    message(FATAL_ERROR "To build steptape, first install what is missing:\n"
            "  Debian, Ubuntu:       sudo apt-get install ${missing_debian}\n"
            "  Fedora, RHEL + EPEL:  sudo dnf install ${missing_fedora}\n${chart_remedy}"
            "Without root, name their prefix in CMAKE_PREFIX_PATH, or install a wheel that "
            "`make wheel` built on another machine.")
endif()
