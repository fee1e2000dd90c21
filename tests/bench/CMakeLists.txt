add_library(bench-floor MODULE floor.c)
target_link_libraries(bench-floor PRIVATE ${CMAKE_DL_LIBS})
