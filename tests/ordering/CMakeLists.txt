# The rings on a model of weak memory. It takes the place of the runtime of GCC's ThreadSanitizer.
if(STEPTAPE_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
    return()
endif()

add_library(modelled_rings OBJECT ${PROJECT_SOURCE_DIR}/tape/rings.c)
# Unoptimised, each atomic access of the source is one place in the code.
target_compile_options(modelled_rings PRIVATE -O0 -U_FORTIFY_SOURCE -fsanitize=thread)
target_compile_definitions(modelled_rings
                           PRIVATE clock_gettime=modelled_clock syscall=modelled_syscall)
set_target_properties(modelled_rings PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_executable(test_ring_ordering test_ring_ordering.c instrumentation.c weak_memory.c
               ${PROJECT_SOURCE_DIR}/tape/records.c)
target_link_libraries(test_ring_ordering PRIVATE modelled_rings PkgConfig::CMOCKA)
add_test(NAME ring_ordering COMMAND test_ring_ordering)
