set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schemas cost_graph graph memory_log pprof step_stats tensor tfprof)
list(TRANSFORM schemas REPLACE ".+" "${PROJECT_SOURCE_DIR}/proto/\\0.proto" OUTPUT_VARIABLE inputs)
list(TRANSFORM schemas REPLACE ".+" "${generated}/proto/\\0.pb-c.c" OUTPUT_VARIABLE sources)
add_custom_command(
    OUTPUT ${sources}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND ${PROTOC} --plugin=protoc-gen-c=${PROTOC_C} --c_out=${generated}
            -I ${PROJECT_SOURCE_DIR} ${inputs}
    DEPENDS ${inputs})

add_library(proto STATIC ${sources} messages.c text_reader.c text_writer.c wire_reader.c)
target_include_directories(proto SYSTEM PUBLIC ${generated})
target_link_libraries(proto PUBLIC library::protobuf-c)
