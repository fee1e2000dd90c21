/* What the fuzzers share. One program holds them all, and --target=NAME picks one. */
#pragma once

#include "profile/base/containers.h"

/* libFuzzer's interface. Without libFuzzer, driver.c takes its part. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

void fuzz_tape(const uint8_t *data, size_t size);
void fuzz_activity(const uint8_t *data, size_t size);
void fuzz_options(const uint8_t *data, size_t size);
void fuzz_import(const uint8_t *data, size_t size);

/* Each changes `data` in place, and returns its new size, which is at most `room`. */
size_t mutate_chunks(uint8_t *data, size_t size, size_t room, uint64_t *seed);
size_t mutate_text(uint8_t *data, size_t size, size_t room, uint64_t *seed);

/* Puts `text` in place of `length` bytes at `at`, if there is room. Returns the new size. */
size_t replace(uint8_t *data, size_t size, size_t room, size_t at, size_t length, const void *text,
               size_t text_length);

/* Near `old`, or near the limit of some type or check. */
int64_t awkward_number(int64_t old, uint64_t *seed);

/* Makes a new folder the working one, so that clearing it can cost nothing else. */
void enter_scratch(const char *parent);
void clear_scratch(void);

/* The caller frees the contents. */
void *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *data, size_t size);

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
