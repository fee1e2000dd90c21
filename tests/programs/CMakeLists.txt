foreach(program guest marks profiled trainer)
    add_executable(test-${program} ${program}.c)
    target_include_directories(test-${program} PRIVATE ${PROJECT_SOURCE_DIR}/agent/include)
    target_link_libraries(test-${program} PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

add_library(test-network-folder MODULE network_folder.c)
target_link_libraries(test-network-folder PRIVATE ${CMAKE_DL_LIBS})

add_library(test-strange-tensorflow MODULE strange_tensorflow.c)
# So that its calls of its own functions can be interposed, whichever the compiler.
target_compile_options(test-strange-tensorflow PRIVATE -O0)

add_library(test-future-tensorflow MODULE future_tensorflow.c)
target_include_directories(test-future-tensorflow PRIVATE ${PROJECT_SOURCE_DIR}/agent/include)
target_link_libraries(test-future-tensorflow PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(test-future-tensorflow PRIVATE -O0)

# steptape knows JAX's plugin by this part of its name.
add_library(test-future-xla_cuda_plugin MODULE future_pjrt.c)
