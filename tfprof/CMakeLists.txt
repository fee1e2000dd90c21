file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tfprof STATIC ${sources})
target_link_libraries(tfprof PUBLIC profile proto PRIVATE library::pcre2)
