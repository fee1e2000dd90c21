add_library(cupti_source OBJECT activity.c arguments.c backlog.c buffers.c call_rules.c callbacks.c
            clock.c device_errors.c gpu_idleness.c gpu_watcher.c kinds.c library.c pool.c search.c
            session.c
            sharing/claims.c sharing/client.c sharing/client_clock.c sharing/hooks.c sharing/relay.c
            sharing/subscription.c sharing/windows.c)
target_link_libraries(cupti_source PRIVATE cuda_headers)
