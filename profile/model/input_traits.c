#include "profile/model/input_traits.h"

const struct input_traits input_traits[INPUT_KIND_COUNT] = {
    [INPUT_TAPE] = {.has_tape_folder = true,
                    .follows_process = true,
                    .starts_with_job = true,
                    .is_streamed = true,
                    .promises_kernels = true,
                    .has_every_collective = true,
                    .has_boot_clock = true,
                    .has_own_cost = true,
                    .frees_by_address = true},
    [INPUT_KINETO] = {.gives_steps = true, .ends_every_span = true},
    [INPUT_TFPROF] = {.gives_steps = true,
                      .has_session_steps = true,
                      .ends_every_span = true,
                      .lacks_host_blocks = true},
    [INPUT_MEMORY_LOG] = {.gives_steps = true,
                          .has_session_steps = true,
                          .ends_every_span = true,
                          .lists_host_memory = true},
};
