/* Each probe does one experiment and states facts. The kit's Python draws the conclusions. */
#pragma once

/* attaching.c */
void probe_setenv_before_load(void);
void probe_setenv_after_load(void);
void probe_cuda_in_injection(void);
void probe_second_client(void);

/* buffering.c */
void probe_busy_delivery(void);
void probe_flood(const char *launches);
void probe_long_kernel(void);
void probe_one_queue(void);
void probe_order(void);

/* callbacks.c */
void probe_waiting_calls(void);
void probe_failed_allocation(void);

/* delivery.c */
void probe_correlation(void);
void probe_partial_flush(void);
void probe_saved_buffers(const char *path);

/* devices.c */
void probe_describe(void);
void probe_device_records(void);

/* graphs.c */
void probe_graph_nodes(void);
void probe_replay_kernels(const char *seconds);
void probe_replay_mixed(const char *seconds);

/* memory.c */
void probe_context_memory(void);
void probe_virtual_memory(void);

/* returning.c */
void probe_return_alone(void);
void probe_return_after_version_2(void);
void probe_return_after_copy(const char *library);
void probe_return_after_thread_ids(void);

/* sharing.c */
void probe_copied_records(void);
void probe_other_kinds(void);

/* streams.c */
void probe_event_dependencies(void);
void probe_call_cost(void);
