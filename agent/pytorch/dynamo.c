#include "agent/pytorch/dynamo.h"

#include "agent/python/files.h"
#include "agent/python/objects.h"
#include "agent/python/stack_text.h"
#include "agent/pytorch/dynamo_reasons.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdio.h>
#include <string.h>

#define UTILS "torch._dynamo.utils"

enum {
    CLUE_PERCENT = 10, /* of a share of the names, for the places of reasons */
    /* These bound the time of a survey, and the names that it adds. */
    MAX_FUNCTIONS = 128,
    MAX_BREAKS = 256,
    MAX_FAILURES = 4096,
    MAX_REASONS = 4, /* of one function */
    LONGEST_FUNCTION = 256,
    FIRST_LINE = -1, /* as an offset for PyCode_Addr2Line() */
};

static struct stack_share share;

/* After a break, Dynamo goes on in a function such as "torch_dynamo_resume_in_forward_at_27". */
static void write_function(char *function, const char *name)
{
    static const char *const prefixes[] = {"torch_dynamo_resume_in_", "<resume in "};
    size_t length = strlen(name);
    for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) != 0)
            continue;
        name += strlen(prefixes[i]);
        length = strcspn(name, ">");
        for (const char *at = name; (at = strstr(at, "_at_")); at++)
            length = (size_t)(at - name);
    }
    snprintf(function, LONGEST_FUNCTION, "%.*s", (int)length, name);
}

/* Returns the name of a stack with that one frame, or 0. */
static tape_name place_of(py_object *file, long line, py_object *name)
{
    if (!python_text(file) || !python_text(name) || line <= 0 || line > INT_MAX)
        return 0;
    char path[PATH_MAX], function[LONGEST_FUNCTION];
    python_file_path(path, file);
    write_function(function, python_text(name));
    struct stack_text text;
    text.length = text.frames = 0;
    if (python_origin_of(path) != PYTHON_USERS)
        stack_text_add(&text, NULL, 0, NULL);
    stack_text_add(&text, path, (int)line, function);
    return stack_text_name(&text, &share, CLUE_PERCENT);
}

static tape_name reason_name(const char *message)
{
    char reason[DYNAMO_REASON_BYTES];
    dynamo_reason_without_values(reason, message);
    return tape_intern_string(reason);
}

/* Before it compiles a function again, Dynamo lists why each earlier version does not fit, as in
 * "0/2: n == 3". Only the newest version is then listed for the first time. */
static void put_guard_failures(py_object *code, py_object *messages)
{
    static struct python_name file = {"co_filename", NULL}, name = {"co_name", NULL};
    struct tape_clue clues[MAX_REASONS] = {{0}};
    long newest = -1;
    const char *message;
    for (ssize_t i = 0; i < MAX_FAILURES && (message = python_text(python_item(messages, i)));
         i++) {
        long version = dynamo_reason_version(message);
        if (version >= 0 && version <= newest)
            continue;
        newest = version;
        tape_name reason = reason_name(message);
        struct tape_clue *clue = clues;
        while (clue < clues + MAX_REASONS && clue->count && clue->text != reason)
            clue++;
        if (clue < clues + MAX_REASONS)
            *clue = (struct tape_clue){TAPE_GUARD_FAILURE, .text = reason, clue->count + 1};
    }
    tape_name place = place_of(python_attribute(code, &file), py.PyCode_Addr2Line(code, FIRST_LINE),
                               python_attribute(code, &name));
    for (struct tape_clue *clue = clues; clue < clues + MAX_REASONS && clue->count; clue++) {
        clue->stack = place;
        tape_put(TAPE_CLUE, clue);
    }
}

static long number_of(py_object *object)
{
    /* Any other class could run its __index__. */
    return strcmp(python_type_name(object), "int") == 0 ? py.PyLong_AsLong(object) : 0;
}

static tape_name place_of_summary(py_object *frame)
{
    static struct python_name file = {"filename", NULL}, line = {"lineno", NULL},
                              name = {"name", NULL};
    long number = number_of(python_attribute(frame, &line));
    py.PyErr_Clear();
    return place_of(python_attribute(frame, &file), number, python_attribute(frame, &name));
}

static void put_graph_break(py_object *entry)
{
    static struct python_name reason = {"reason", NULL}, stack = {"user_stack", NULL};
    const char *message = python_text(python_attribute(entry, &reason));
    py_object *frames = python_attribute(entry, &stack), *innermost = NULL;
    for (ssize_t i = 0; python_item(frames, i); i++)
        innermost = python_item(frames, i);
    if (message)
        tape_put(TAPE_CLUE, &(struct tape_clue){TAPE_GRAPH_BREAK, place_of_summary(innermost),
                                                reason_name(message), .count = 1});
}

static ssize_t length_of(py_object *list)
{
    return python_is_instance(list, py.PyList_Type) ? py.PyList_Size(list) : 0;
}

/* Each list that has grown is put whole, so a record that comes twice does no harm. */
static void survey_guard_failures(bool restates)
{
    static ssize_t lengths[MAX_FUNCTIONS];
    py_object *functions = python_global(UTILS, "guard_failures"), *code, *messages;
    ssize_t position = 0, count = 0;
    while (count < MAX_FUNCTIONS && python_next_entry(functions, &position, &code, &messages)) {
        if (code->type == py.PyCode_Type && (restates || lengths[count] != length_of(messages)))
            put_guard_failures(code, messages);
        lengths[count++] = length_of(messages);
    }
    memset(lengths + count, 0, (MAX_FUNCTIONS - count) * sizeof(*lengths));
}

static void survey_graph_breaks(bool restates)
{
    static ssize_t done;
    py_object *breaks = python_global(UTILS, "graph_break_reasons");
    /* torch._dynamo.reset() empties the list. */
    if (restates || done > length_of(breaks))
        done = 0;
    for (; done < length_of(breaks) && done < MAX_BREAKS; done++)
        put_graph_break(python_item(breaks, done));
}

static void put_skipped_function(py_object *metrics)
{
    static struct python_name type = {"fail_type", NULL}, reason = {"fail_reason", NULL},
                              file = {"co_filename", NULL}, name = {"co_name", NULL},
                              first_line = {"co_firstlineno", NULL},
                              failed_file = {"fail_user_frame_filename", NULL},
                              failed_line = {"fail_user_frame_lineno", NULL};
    const char *failure = python_text(python_attribute(metrics, &type));
    const char *message = python_text(python_attribute(metrics, &reason));
    const char *path = python_text(python_attribute(metrics, &file));
    if (!failure || !strstr(failure, "Unsupported") || !message || !path)
        return;
    /* The break may lie in a function that this one calls. */
    const char *failed_path = python_text(python_attribute(metrics, &failed_file));
    bool is_in_its_file = failed_path && strcmp(failed_path, path) == 0;
    long line = number_of(python_attribute(metrics, is_in_its_file ? &failed_line : &first_line));
    py.PyErr_Clear();
    char cause[DYNAMO_REASON_BYTES], text[2 * DYNAMO_REASON_BYTES];
    dynamo_reason_without_values(cause, message);
    snprintf(text, sizeof(text), "%s, so that the whole function runs uncompiled", cause);
    tape_name place =
        place_of(python_attribute(metrics, &file), line, python_attribute(metrics, &name));
    tape_put(TAPE_CLUE,
             &(struct tape_clue){TAPE_GRAPH_BREAK, place, tape_intern_string(text), .count = 1});
}

/* After a break that it cannot resume from, as in a loop, Dynamo gives the function up. It then
 * lists no break, but the metrics of its last few compilations have the failure. */
static void survey_skipped_functions(bool restates)
{
    static py_object *last_seen; /* only compared */
    py_object *queue = python_global(UTILS, "_compilation_metrics");
    if (!queue || strcmp(python_type_name(queue), "collections.deque") != 0)
        return;
    py_object *all = py.PySequence_Tuple(queue);
    ssize_t count = all ? py.PyTuple_Size(all) : 0, first = count;
    while (first > 0 && (restates || python_item(all, first - 1) != last_seen))
        first--;
    for (; first < count; first++)
        put_skipped_function(last_seen = python_item(all, first));
    py.Py_DecRef(all);
    py.PyErr_Clear();
}

void dynamo_survey(bool restates)
{
    survey_guard_failures(restates);
    survey_graph_breaks(restates);
    survey_skipped_functions(restates);
}
