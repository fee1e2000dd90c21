/* The size of each kind of record in the chosen release. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* No real release has this kind. The future one makes records of it without being asked. */
enum {
    KIND_FROM_THE_FUTURE = 200,
    MAX_RECORD_BYTES = 512
};

/* 0 for a kind that simgpu never records. */
size_t layout_size(uint32_t kind);

/* The ledger's word for a kind of record. */
const char *layout_name(uint32_t kind);

/* What stands for "no context" and "no stream". */
uint32_t layout_invalid_id(void);
