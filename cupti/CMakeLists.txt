add_library(cupti_source OBJECT activity.c buffers.c callbacks.c clock.c library.c session.c
            takeover.c)
target_link_libraries(cupti_source PRIVATE cuda_headers)
