add_library(bench-floor MODULE floor.c)
target_link_libraries(bench-floor PRIVATE ${CMAKE_DL_LIBS})

add_executable(bench-many-ranks many_ranks.c)
target_link_libraries(bench-many-ranks PRIVATE script)

# It shares the agent's lists of kinds and calls, so that the two cannot drift apart.
add_library(bench-bare-client MODULE bare_client.c ${PROJECT_SOURCE_DIR}/cupti/call_rules.c
            ${PROJECT_SOURCE_DIR}/cupti/kinds.c)
target_link_libraries(bench-bare-client PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
