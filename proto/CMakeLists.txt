pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC protoc REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
    OUTPUT ${generated}/proto/tfprof.pb-c.c ${generated}/proto/tfprof.pb-c.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND ${PROTOC} --c_out=${generated} -I ${PROJECT_SOURCE_DIR} proto/tfprof.proto
    DEPENDS tfprof.proto)

add_library(proto STATIC ${generated}/proto/tfprof.pb-c.c)
target_include_directories(proto SYSTEM PUBLIC ${generated})
target_link_libraries(proto PUBLIC PkgConfig::PROTOBUF_C)
