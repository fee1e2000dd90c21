/*
 * The guard-pages quirk. The client is shown a copy of each record that ends where an unreadable
 * page begins, and a kernel name that begins where one ends, which is where free() looks.
 */
#pragma once

#include <cupti.h>

/* A copy that lasts until the thread's next call; with the quirk off, the record itself. */
CUpti_Activity *guard_record(CUpti_Activity *record, size_t bytes);

/* The record in the buffer that `shown` stands for. */
const uint8_t *guard_original(const CUpti_Activity *shown);
