/* NVTX's registered strings. A job may register a new one in every step and use any of them later,
 * so a handle holds all that is kept of its string. */
#pragma once

#include "tape/label_names.h"

struct nvtx_string {
    struct label_name label;
    const char *text;
};

/* `text` may be NULL. */
uint64_t nvtx_register_string(const char *text);

/* The text of a folded label is made up in `scratch`: an earlier label of the same form, with this
 * one's last number. That is enough to match a step marker. */
struct nvtx_string nvtx_registered_string(uint64_t handle, char *scratch, size_t size);
