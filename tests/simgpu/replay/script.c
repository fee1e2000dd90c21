#include "tests/simgpu/replay/script.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/catalog.h"

#include <errno.h>

enum {
    MAX_THREADS = 1024
};

struct reader {
    const char *path;
    size_t line_number;
    char *rest; /* Of the line. */
};

__attribute__((noreturn)) static void fail(const struct reader *reader, const char *problem)
{
    fprintf(stderr, "simgpu-replay: %s:%zu: %s\n", reader->path, reader->line_number, problem);
    exit(2);
}

static const char *take_word(struct reader *reader)
{
    if (!reader->rest)
        fail(reader, "the line is too short");
    return strsep(&reader->rest, " ");
}

static const char *take_name(struct reader *reader)
{
    if (!reader->rest)
        fail(reader, "a name is missing");
    return checked(strdup(reader->rest));
}

static int64_t take_number(struct reader *reader, int64_t most)
{
    char *end;
    const char *word = take_word(reader);
    errno = 0;
    int64_t number = strtoll(word, &end, 10);
    if (errno || end == word || *end || number < 0 || number > most)
        fail(reader, "a number is missing or out of range");
    return number;
}

/* Times leave room for the shift. */
static int64_t take_time(struct reader *reader)
{
    return take_number(reader, INT64_MAX / 2);
}

static struct place take_place(struct reader *reader)
{
    static const char *const kinds[] = {[CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = "pageable",
                                        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = "pinned",
                                        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = "device"};
    const char *word = take_word(reader);
    for (size_t kind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE; kind < COUNT_OF(kinds); kind++)
        if (strcmp(word, kinds[kind]) == 0)
            return (struct place){.kind = (CUpti_ActivityMemoryKind)kind};
    fail(reader, "memory is pageable, pinned or device");
}

static void take_work(struct reader *reader, enum work_kind kind, struct action *action)
{
    struct work *work = NEW(struct work);
    *work = (struct work){.kind = kind, .grid = {1, 1, 1}, .block = {1, 1, 1}, .async = true};
    action->kind = ACTION_WORK;
    action->work = work;
    work->device = (int)take_number(reader, MAX_DEVICES - 1);
    work->context_id = (uint32_t)work->device + 1;
    work->stream_id = (uint32_t)take_number(reader, UINT32_MAX);
    work->correlation = (uint32_t)take_number(reader, UINT32_MAX);
    work->start_ns = take_time(reader);
    work->end_ns = take_time(reader);
    if (kind == WORK_KERNEL) {
        action->name = take_name(reader);
        return;
    }
    work->bytes = (size_t)take_number(reader, INT64_MAX);
    if (kind == WORK_MEMSET) {
        work->target.kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        return;
    }
    work->source = take_place(reader);
    work->target = take_place(reader);
    work->source.device = (int)take_number(reader, MAX_DEVICES - 1);
    work->target.device = (int)take_number(reader, MAX_DEVICES - 1);
}

static void take_call(struct reader *reader, CUpti_CallbackDomain domain, struct action *action)
{
    action->kind = ACTION_ENTER;
    action->call = (struct api_call){.domain = domain};
    action->call.id = (CUpti_CallbackId)take_number(reader, UINT32_MAX);
    action->call.correlation = (uint32_t)take_number(reader, UINT32_MAX);
    action->call.function = take_name(reader);
}

static void take_end(struct reader *reader, const struct script *script, struct action *action)
{
    action->kind = ACTION_END;
    int64_t line_number = take_number(reader, (int64_t)script->count);
    action->opening = (size_t)line_number - 1;
    if (!line_number || script->actions[action->opening].kind > ACTION_ENTER)
        fail(reader, "that line opens nothing");
}

static struct action take_action(struct reader *reader, const struct script *script)
{
    struct action action = {.time_ns = take_time(reader)};
    action.thread = (size_t)take_number(reader, MAX_THREADS - 1);
    if (script->count && action.time_ns < script->actions[script->count - 1].time_ns)
        fail(reader, "time runs backwards");
    const char *verb = take_word(reader);
    if (strcmp(verb, "range") == 0)
        action.name = take_name(reader);
    else if (strcmp(verb, "runtime") == 0)
        take_call(reader, CUPTI_CB_DOMAIN_RUNTIME_API, &action);
    else if (strcmp(verb, "driver") == 0)
        take_call(reader, CUPTI_CB_DOMAIN_DRIVER_API, &action);
    else if (strcmp(verb, "end") == 0)
        take_end(reader, script, &action);
    else if (strcmp(verb, "kernel") == 0)
        take_work(reader, WORK_KERNEL, &action);
    else if (strcmp(verb, "memcpy") == 0)
        take_work(reader, WORK_MEMCPY, &action);
    else if (strcmp(verb, "memset") == 0)
        take_work(reader, WORK_MEMSET, &action);
    else
        fail(reader, "unknown action");
    return action;
}

struct script script_read(const char *path)
{
    struct reader reader = {.path = path};
    struct script script = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        fail(&reader, strerror(errno));
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "\n")] = 0;
        reader.rest = line;
        reader.line_number++;
        struct action action = take_action(&reader, &script);
        GROW(script.actions, script.count);
        script.actions[script.count++] = action;
        script.thread_count = MAX(script.thread_count, action.thread + 1);
        if (action.kind == ACTION_WORK)
            script.device_count = MAX(script.device_count, action.work->device + 1);
    }
    if (!script.count)
        fail(&reader, "the script is empty");
    free(line);
    fclose(file);
    return script;
}
