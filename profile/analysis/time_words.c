#include "profile/analysis/time_words.h"

#include "profile/frameworks/names.h"

const struct part_words part_words[COMPARED_PART_COUNT] = {
    [PART_COMPUTE] = {"compute", "in", "computing"},
    [PART_COMMUNICATION] = {"exposed_communication", "in", "communicating"},
    [PART_COPIES] = {"exposed_copies", "in", "copying"},
    [PART_INPUT] = {"input", "in", "waiting for input data"},
    [PART_SYNC] = {"synchronisation", "after", "idle after synchronisations"},
    [PART_IN_NODE] = {"host_in_op", "in", "waiting for the host's ops"},
    [PART_BETWEEN_OPS] = {"host_between_ops", "before", "waiting for the host between ops"},
    [PART_OTHER_STREAM] = {"other_stream", "at", "waiting on a stream or device"},
    [PART_LAUNCH_GAP] = {"launch_gaps", "before", "in launch gaps"},
    [PART_UNKNOWN] = {"unknown", "before", "idle for an unknown cause"},
    [PART_COLLECTOR] = {"python_gc", "in", "waiting for Python's garbage collector"},
    [COMPARED_EVALUATIONS] = {"evaluations", "in", "on evaluations"},
    [COMPARED_SAVES] = {"saves", "in", "on checkpoint saves"},
};

const struct category_words category_words[CATEGORY_COUNT] = {
    [CATEGORY_COMPUTE] = {"compute", "compute", "compute", "GPU-bound", "computes"},
    [CATEGORY_COMMUNICATION] = {"communication", "exposed communication", "comm",
                                "Communication-bound",
                                "only communicates or waits for other ranks"},
    [CATEGORY_COPIES] = {"copies", "exposed copies", "copies", "Copy-bound", "only copies"},
    [CATEGORY_PAGEABLE] = {"pageable_copies", "copies of pageable memory", "pageable", "Copy-bound",
                           "is held up by copies of pageable memory"},
    [CATEGORY_INPUT] = {"input", "idle: waiting for input data", "input", "Input-bound",
                        "waits for input data"},
    [CATEGORY_SYNC] = {"synchronisation", "idle: after host synchronisations", "sync",
                       "Synchronisation-bound", "is idle after host synchronisations"},
    [CATEGORY_LAUNCHES] = {"launch", "idle: short gaps between launches", "launches",
                           "Launch-bound", "is idle in short gaps between launches"},
    [CATEGORY_HOST] = {"host", "idle: waiting for slow host code", "host", "Host-bound",
                       "waits for slow host code"},
    [CATEGORY_ALLOCATOR] = {"allocator", "idle: memory is allocated and freed", "allocator",
                            "Allocator-bound", "waits while memory is allocated and freed"},
    [CATEGORY_COMPILATION] = {"compilation", "idle: waiting for the compiler", "compile",
                              "Compilation-bound", "waits for the compiler"},
    [CATEGORY_OTHER_STREAM] = {"other_stream", "idle: waiting on a stream or device", "stream",
                               "GPUs take turns", "waits on another stream or device"},
    [CATEGORY_PROFILER] = {"profiler", "idle: the profiler's own overhead", "profiler", NULL,
                           "waits for the profiler's own overhead"},
    [CATEGORY_UNEXPLAINED] = {"unknown", "idle: cause unknown", "unknown", NULL,
                              "is idle for a cause that was not recorded"},
    [CATEGORY_COLLECTOR] = {"python_gc", "idle: Python collects garbage", "gc", "Collector-bound",
                            "waits for Python's garbage collector"},
};

const struct activity_words activity_words[TAPE_ACTIVITY_COUNT] = {
    [TAPE_COMPUTING] = {"computing", "computing"},
    [TAPE_SLEEPING] = {"sleeping", "sleeping"},
    [TAPE_IN_IO] = {"io", "waiting for I/O"},
    [TAPE_WAITS_FOR_GIL] = {"gil", "waiting for the GIL"},
    [TAPE_WAITS_FOR_CORE] = {"core", "waiting for a CPU core"},
    [TAPE_WAITS_OTHERWISE] = {"waiting", "waiting"},
};

const char *part_key(int64_t part)
{
    return part_words[part].key;
}

struct label part_place(int64_t part, const char *node, const char *source, const char *call)
{
    if (strcmp(node, PYTHON_NAME) == 0)
        return text_label("in %s", stack_named_text(source).text);
    struct label label = {""};
    /* An op such as aten::item implies its synchronising call, but a scope only holds the call. */
    bool is_said_by_op =
        strcmp(node, call) == 0 ||
        (name_text_has(basename(node), NAME_QUALIFIED) && name_text_has(call, NAME_SYNCHRONIZE));
    node = name_of_place(node, part == PART_INPUT);
    if (*call && !is_said_by_op && !name_text_has(call, NAME_MEMCPY))
        label = text_label("%s %s%s%s", part_words[part].preposition, call, *node ? " in " : "",
                           text_place(node, source, "").text);
    else if (*node || *source)
        label = text_label("%s %s", part_words[part].preposition,
                           text_place(*node ? node : "code outside ops", source, "").text);
    return label;
}

const char *place_node(const struct profile *profile, int64_t node)
{
    return node == ROOT_NODE ? "" : profile_node_name(profile, node);
}
