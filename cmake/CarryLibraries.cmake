# Installs the shared libraries that the program needs, and the licences of all that is linked.

# Not beside the agent: `steptape run` may have to put that folder on the job's library path.
set(carried_folder ${CMAKE_INSTALL_LIBDIR}/steptape.libs)
set_target_properties(steptape PROPERTIES INSTALL_RPATH $ORIGIN/${PROGRAM_TO_AGENT}/steptape.libs)
# An RPATH, unlike a RUNPATH, outranks the LD_LIBRARY_PATH of a cluster's modules.
target_link_options(steptape PRIVATE LINKER:--disable-new-dtags)

foreach(library ${SHARED_LIBRARIES})
    execute_process(COMMAND ${CMAKE_OBJDUMP} --private-headers ${library} OUTPUT_VARIABLE headers)
    if(NOT headers MATCHES "SONAME +([^\n]+)")
        message(FATAL_ERROR "objdump finds no SONAME in ${library}")
    endif()
    get_filename_component(file ${library} REALPATH)
    install(PROGRAMS ${file} DESTINATION ${carried_folder} RENAME ${CMAKE_MATCH_1})
endforeach()

if(SKBUILD)
    set(licence_folder ${SKBUILD_METADATA_DIR}/licenses)
else()
    set(licence_folder ${CMAKE_INSTALL_DATADIR}/licenses/steptape)
endif()

# Takes the first that a prefix has under `name`, or under one of the packages that follow it.
function(carry_licence name)
    string(REPLACE ":" ";" prefixes "$ENV{CMAKE_PREFIX_PATH}")
    foreach(prefix ${CMAKE_PREFIX_PATH} ${prefixes} /usr)
        foreach(package ${name} ${ARGN})
            file(GLOB texts LIST_DIRECTORIES false ${prefix}/share/licenses/${package}/*
                 ${prefix}/share/doc/${package}/copyright)
            foreach(text ${texts})
                get_filename_component(text ${text} REALPATH)
                install(FILES ${text} DESTINATION ${licence_folder}/${name})
            endforeach()
            if(texts)
                return()
            endif()
        endforeach()
    endforeach()
    message(WARNING "The licence of ${name} was not found. Do not pass this build on without it.")
endfunction()

carry_licence(cjson libcjson-dev)
carry_licence(pcre2 libpcre2-dev)
carry_licence(protobuf-c libprotobuf-c-dev)
carry_licence(stb libstb-dev stb_ds-devel)
carry_licence(utf8proc libutf8proc libutf8proc-dev)
carry_licence(xxhash libxxhash-dev xxhash-libs)
carry_licence(zlib zlib1g-dev zlib-ng-compat)
carry_licence(zstd libzstd-dev libzstd)
if(CXX_SUPPORT_ARCHIVE)
    carry_licence(libstdc++ libstdc++6 libgcc)
endif()
install(FILES ${STEPTAPE_CHART_JS_LICENCE} DESTINATION ${licence_folder}/chart.js)
