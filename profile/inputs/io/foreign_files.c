#include "profile/inputs/io/foreign_files.h"

#include "profile/base/containers.h"
#include "profile/inputs/io/input_stream.h"
#include "profile/inputs/io/paths.h"

#include <errno.h>
#include <fnmatch.h>

#define RECORD_IT "Record the job with `steptape run -- COMMAND`"
#define RECORD_OR_TRACE RECORD_IT ", or give a trace of torch.profiler"
#define TRACE_ON_ROCM "On ROCm, profile with torch.profiler and give its trace"

enum {
    START_SIZE = 256 << 10
};

enum format {
    NSIGHT_SYSTEMS,
    NSIGHT_DATABASE,
    NSIGHT_COMPUTE,
    XPLANE,
    XPROF_TRACE,
    ROCPROF,
    PERFETTO,
    DATABASE,
    MEMORY_SNAPSHOT,
    NO_FORMAT,
};

static const struct {
    const char *name, *remedy;
    const char *file_names; /* for when the content does not tell, or NULL */
} formats[] = {
    [NSIGHT_SYSTEMS] = {"an Nsight Systems report", RECORD_OR_TRACE, "*.@(nsys-rep|qdrep|qdstrm)"},
    [NSIGHT_DATABASE] = {"an SQLite export of Nsight Systems", RECORD_OR_TRACE, "*.sqlite"},
    [NSIGHT_COMPUTE] = {"an Nsight Compute report", RECORD_OR_TRACE, "*.ncu-rep"},
    [XPLANE] = {"an xplane profile of TensorFlow or JAX", RECORD_IT ", or open this file in XProf",
                "*xplane.pb"},
    [XPROF_TRACE] = {"a trace of JAX's or TensorFlow's xplane profiler",
                     RECORD_IT ", or open this file in XProf or Perfetto", NULL},
    [ROCPROF] = {"output of rocprof", TRACE_ON_ROCM, NULL},
    [PERFETTO] = {"a Perfetto trace, such as rocprof writes", TRACE_ON_ROCM,
                  "*.@(pftrace|perfetto-trace)"},
    [DATABASE] = {"an SQLite database, such as Nsight Systems and rocprof write", RECORD_OR_TRACE,
                  NULL},
    [MEMORY_SNAPSHOT] = {"a PyTorch memory snapshot",
                         RECORD_IT " and use `steptape memory`, or open this file at "
                                   "https://pytorch.org/memory_viz",
                         NULL},
};

#define STARTS(text) text, sizeof(text) - 1

/* A file has one of these starts, and further on one of the marks, if there are any. */
static const struct {
    enum format format;
    const char *start;
    size_t start_size;
    const char *marks[4];
} signatures[] = {
    {NSIGHT_SYSTEMS, STARTS("NVIDIA Tegra Profiler Report"), {NULL}},
    {NSIGHT_COMPUTE, STARTS("NVR\0"), {NULL}},
    {ROCPROF, STARTS("SQLite format 3\0"), {"rocpd_"}},
    {NSIGHT_DATABASE, STARTS("SQLite format 3\0"), {"StringIds", "CUPTI_ACTIVITY_KIND_"}},
    {DATABASE, STARTS("SQLite format 3\0"), {NULL}},
    {MEMORY_SNAPSHOT, STARTS("\x80"), {"segments", "device_traces"}},
    {ROCPROF, STARTS("{"), {"\"rocprofiler-sdk-tool\"", "\"CPU HIP API\"", "\"CPU HSA API\""}},
    {XPROF_TRACE, STARTS("{"), {"\"highres-ticks\"", "\"/host:CPU\"", "\"/device:GPU:0\""}},
};

/* The first line of a table of rocprof's matches one of these. */
static const char *const rocprof_columns[] = {
    "*Correlation_Id*Start_Timestamp*",
    "*KernelName*@(BeginNs|gpu-id)*",
    "*Dispatch_ID*Kernel_Name*",
    "?(\")Name?(\"),?(\")Calls?(\"),?(\")TotalDurationNs*",
};

static const uint8_t *after_varint(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at & 0x80)
        at++;
    return at + (at < end);
}

/* An XSpace starts with a plane, which has a number, unless that is 0, and then a name. */
static bool is_xplane(const char *bytes, size_t size)
{
    static const char *const names[] = {"/host:", "/device:", "Task Environment"};
    const uint8_t *at = (const uint8_t *)bytes, *end = at + size;
    if (*at != 0x0a)
        return false;
    at = after_varint(at + 1, end);
    if (*at == 0x08)
        at = after_varint(at + 1, end);
    if (*at != 0x12)
        return false;
    at = after_varint(at + 1, end);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncmp((const char *)at, names[i], strlen(names[i])) == 0)
            return true;
    }
    return false;
}

static bool is_rocprof_table(const char *text)
{
    enum {
        LONGEST_HEADING = 512
    };
    char *line = must_format("%.*s", (int)MIN(strcspn(text, "\r\n"), LONGEST_HEADING), text);
    bool found = false;
    for (size_t i = 0; strchr(line, ',') && i < COUNT_OF(rocprof_columns); i++)
        found |= fnmatch(rocprof_columns[i], line, FNM_EXTMATCH) == 0;
    free(line);
    return found;
}

/* A zero follows the bytes. */
static enum format format_of_content(const char *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const char *const *mark = signatures[i].marks;
        if (size < signatures[i].start_size ||
            memcmp(bytes, signatures[i].start, signatures[i].start_size) != 0)
            continue;
        while (*mark && !memmem(bytes, size, *mark, strlen(*mark)))
            mark++;
        if (*mark || !*signatures[i].marks)
            return signatures[i].format;
    }
    return is_xplane(bytes, size) ? XPLANE : is_rocprof_table(bytes) ? ROCPROF : NO_FORMAT;
}

int foreign_file_refuse(const char *path, struct error *error)
{
    char *start = must_malloc(START_SIZE + 1);
    struct input_stream *stream = input_stream_open(path);
    size_t size = input_stream_read(stream, start, START_SIZE);
    input_stream_close(stream);
    start[size] = '\0';
    enum format format = format_of_content(start, size);
    free(start);
    for (enum format each = 0; size && format == NO_FORMAT && each < NO_FORMAT; each++) {
        if (formats[each].file_names && fnmatch(formats[each].file_names, path, FNM_EXTMATCH) == 0)
            format = each;
    }
    return format == NO_FORMAT
               ? 0
               : error_set(error, -ENOTSUP, "%s is %s, which steptape does not read. %s", path,
                           formats[format].name, formats[format].remedy);
}

static int refuse_first(const char *folder, struct error *error)
{
    char **paths = input_list_files(folder);
    int status = 0;
    for (int64_t i = 0; !status && i < arrlen(paths); i++)
        status = foreign_file_refuse(paths[i], error);
    input_free_paths(paths);
    return status;
}

int foreign_folder_refuse(const char *folder, struct error *error)
{
    int status = refuse_first(folder, error);
    char *profiles = must_format("%s/plugins/profile", folder);
    char **sessions = input_list_folders(profiles);
    for (int64_t i = 0; !status && i < arrlen(sessions); i++)
        status = refuse_first(sessions[i], error);
    input_free_paths(sessions);
    free(profiles);
    return status;
}
