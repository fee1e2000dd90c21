#include "cli/format/json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pick.h"

/* The last three differ in their seeds, since INPUT is recognised by its content. */
static const struct target {
    const char *name;
    void (*run)(const uint8_t *data, size_t size);
    size_t (*mutate)(uint8_t *data, size_t size, size_t room, uint64_t *seed);
} targets[] = {
    {"tape", fuzz_tape, mutate_chunks},     {"activity", fuzz_activity, NULL},
    {"options", fuzz_options, mutate_text}, {"trace", fuzz_import, mutate_text},
    {"protos", fuzz_import, mutate_text},   {"memory-log", fuzz_import, mutate_text},
};

static const struct target *target;

static const char *value_of(const char *flag, char **arguments)
{
    while (*arguments && strncmp(*arguments, flag, strlen(flag)) != 0)
        arguments++;
    if (!*arguments)
        fail("%s is missing; tests/fuzz/fuzzers.py gives it", flag);
    return *arguments + strlen(flag);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libFuzzer's. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    const char *name = value_of("--target=", *argv);
    for (target = targets; strcmp(target->name, name) != 0;) {
        if (++target == targets + COUNT_OF(targets))
            fail("there is no target %s", name);
    }
    enter_scratch(value_of("--scratch=", *argv));
    json_init();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    uint64_t state = seed;
    return target->mutate && size && pick(&state, 8) ? target->mutate(data, size, room, &state)
                                                     : LLVMFuzzerMutate(data, size, room);
}
