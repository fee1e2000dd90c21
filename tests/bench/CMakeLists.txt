add_library(bench-floor MODULE floor.c)
target_link_libraries(bench-floor PRIVATE ${CMAKE_DL_LIBS})

add_executable(bench-many-ranks many_ranks.c)
target_link_libraries(bench-many-ranks PRIVATE script)
