# Lists of function, callback and error names, read from NVIDIA's headers into NAME(...) lines.

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Sets `result` to the first group of `pattern` in each line of the headers that `glob` matches.
function(find_names result major glob pattern)
    get_target_property(folders cuda_headers_${major} INTERFACE_INCLUDE_DIRECTORIES)
    list(TRANSFORM folders APPEND /${glob})
    file(GLOB headers ${folders})
    set(names "")
    foreach(header ${headers})
        file(STRINGS ${header} lines REGEX "${pattern}")
        foreach(line ${lines})
            if(line MATCHES "${pattern}")
                list(APPEND names ${CMAKE_MATCH_1})
            endif()
        endforeach()
    endforeach()
    set(${result} ${names} PARENT_SCOPE)
endfunction()

function(write_names file)
    set(names ${ARGN})
    list(REMOVE_DUPLICATES names)
    list(TRANSFORM names REPLACE ".+" "NAME(\\0)\n")
    string(JOIN "" text ${names})
    file(CONFIGURE OUTPUT ${generated}/${file} CONTENT "${text}")
endfunction()

# A linker script that exports what `patterns` match, except the names that follow.
function(export_only target version patterns)
    set(script ${generated}/${target}.map)
    list(JOIN patterns "; " shown)
    string(JOIN "; " hidden ${ARGN} "*")
    file(CONFIGURE OUTPUT ${script} CONTENT "${version} { global: ${shown}; local: ${hidden}; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

set(word "[A-Za-z0-9_]+")
list(GET CUDA_MAJORS -1 newest)

find_names(names ${newest} cupti_driver_cbid.h "^ *CUPTI_DRIVER_TRACE_CBID_(cu${word})")
write_names(driver_functions.def ${names})

find_names(names ${newest} cupti_runtime_cbid.h "^ *CUPTI_RUNTIME_TRACE_CBID_(_*cuda${word})")
write_names(runtime_callbacks.def ${names})

find_names(names ${newest} cupti_result.h "^ *(CUPTI_SUCCESS|CUPTI_ERROR_${word}) *= *[0-9]+,")
write_names(cupti_results.def ${names})

set(cupti_functions "")
foreach(major ${CUDA_MAJORS})
    find_names(names ${major} cupti*.h "^ *CUptiResult +CUPTIAPI +(cupti${word})")
    list(APPEND cupti_functions ${names})

    find_names(names ${major} cupti_runtime_cbid.h "^ *CUPTI_RUNTIME_TRACE_CBID_(_*cuda${word})")
    list(TRANSFORM names REPLACE "_v[0-9]+$" "")
    write_names(runtime_functions_${major}.def ${names} __cudaRegisterManagedVar)

    find_names(names ${major} driver_types.h "^ *(cudaSuccess|cudaError${word}) *= *[0-9]+,")
    write_names(runtime_errors_${major}.def ${names})
endforeach()
