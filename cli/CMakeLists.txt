set_source_files_properties(recording/environment.c PROPERTIES
                            COMPILE_DEFINITIONS PROGRAM_TO_AGENT="${PROGRAM_TO_AGENT}")

add_subdirectory(report)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources main.c)
add_library(commands OBJECT ${sources})
# glibc's base64 encoder is in libresolv.
target_link_libraries(commands PUBLIC tfprof profile proto report_page
                      library::cjson library::xxhash library::zlib m resolv ${CMAKE_DL_LIBS})

add_executable(steptape main.c)
target_link_libraries(steptape PRIVATE commands)
