add_library(cupti_source OBJECT activity.c arguments.c buffers.c call_rules.c callbacks.c clock.c
            library.c search.c session.c takeover.c)
target_link_libraries(cupti_source PRIVATE cuda_headers)
