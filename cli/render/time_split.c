#include "cli/render/time_split.h"

#include "cli/render/table.h"

#include <inttypes.h>

enum {
    PLACES_IN_JSON = 20
};

static const struct {
    const char *key, *phrase, *preposition;
} parts[PART_COUNT] = {
    [PART_COMPUTE] = {"compute", "compute", "in"},
    [PART_COMMUNICATION] = {"exposed_communication", "exposed communication", "in"},
    [PART_COPIES] = {"exposed_copies", "exposed copies", "in"},
    [PART_INPUT] = {"input", "idle: waiting for input data", "in"},
    [PART_SYNC] = {"synchronisation", "idle: after a host synchronisation", "after"},
    [PART_IN_NODE] = {"host_in_op", "idle: host busy in an op", "in"},
    [PART_BETWEEN_OPS] = {"host_between_ops", "idle: host busy between ops", "before"},
    [PART_OTHER_STREAM] = {"other_stream", "idle: waiting on a stream or device", "at"},
    [PART_LAUNCH_GAP] = {"launch_gaps", "idle: launch gaps", "before"},
    [PART_UNKNOWN] = {"unknown", "idle: cause unknown", "before"},
};

static const struct {
    const char *key, *title, *loss;
} bottlenecks[BOTTLENECK_COUNT] = {
    [BOTTLENECK_INPUT] = {"input", "Input-bound", "waits for input data"},
    [BOTTLENECK_SYNC] = {"synchronisation", "Synchronisation-bound",
                         "runs dry after host synchronisations"},
    [BOTTLENECK_LAUNCHES] = {"launch", "Launch-bound", "is idle in short gaps between launches"},
    [BOTTLENECK_HOST] = {"host", "Host-bound", "waits for the host"},
    [BOTTLENECK_PAGEABLE] = {"pageable_copies", "Copy-bound",
                             "is held up by copies of pageable memory"},
    [BOTTLENECK_COPIES] = {"copies", "Copy-bound", "only copies"},
    [BOTTLENECK_COMMUNICATION] = {"communication", "Communication-bound",
                                  "only communicates or waits for other ranks"},
    [BOTTLENECK_ALLOCATOR] = {"allocator", "Allocator-bound",
                              "waits while memory is allocated and freed"},
    [BOTTLENECK_COMPILATION] = {"compilation", "Compilation-bound", "waits for torch.compile"},
};

const char *part_key(int64_t part)
{
    return parts[part].key;
}

const char *part_phrase(int64_t part)
{
    return parts[part].phrase;
}

struct label part_place(int64_t part, const char *node, const char *source, const char *call)
{
    struct label label = {""};
    /* An op is what the user wrote, but a scope only holds the call. */
    bool names_call = *call && (!strstr(basename(node), "::") || !strstr(call, "Synchronize"));
    if (part == PART_INPUT && strstr(node, "enumerate(DataLoader)"))
        node = "the DataLoader";
    if (strcmp(basename(node), "TorchDynamo Cache Lookup") == 0)
        node = "torch.compile";
    if (names_call && !strstr(call, "Memcpy"))
        label = text_label("%s %s%s%s", parts[part].preposition, call, *node ? " in " : "",
                           text_place(node, source, "").text);
    else if (*node || *source)
        label = text_label("%s %s", parts[part].preposition,
                           text_place(*node ? node : "code outside ops", source, "").text);
    return label;
}

static const char *node_of(const struct profile *profile, const struct time_total *total)
{
    return total->node == ROOT_NODE ? "" : profile_node_name(profile, total->node);
}

static struct label place_of(const struct profile *profile, const struct time_total *total)
{
    return part_place(total->part, node_of(profile, total), profile_text(profile, total->source),
                      profile_text(profile, total->call));
}

static bool has_device_work(const struct profile *profile)
{
    return profile->totals.count[TAPE_KERNEL] || profile->totals.count[TAPE_COPY] ||
           profile->totals.count[TAPE_MEMSET];
}

static struct label verdict_without_split(const struct profile *profile)
{
    if (time_lacks_device_records(profile))
        return (struct label){"No verdict: device records are missing."};
    return has_device_work(profile) ? (struct label){"No verdict: the steps ran nothing on a GPU."}
                                    : (struct label){"No verdict: nothing ran on a GPU."};
}

static struct label verdict_of(const struct profile *profile, const struct time_split *split)
{
    if (!split)
        return verdict_without_split(profile);
    enum bottleneck kind = time_split_verdict(split);
    const char *whole = profile->steps ? "a step" : "the recording";
    struct short_text name = text_device(split->device);
    struct short_text computing = text_percent(split->parts[PART_COMPUTE], split->wall_ns);
    if (time_split_computes(split))
        return text_label("GPU-bound: %s computes for %s of %s.", name.text, computing.text, whole);
    if (kind == BOTTLENECK_NONE)
        return text_label("Unclear: %s computes for only %s of %s, and %s.", name.text,
                          computing.text, whole,
                          split->parts[PART_OTHER_STREAM] > split->parts[PART_UNKNOWN]
                              ? "otherwise mostly waits on another stream or device"
                              : "what it mostly waits for was not recorded");
    const struct time_total *largest = time_split_place(split, kind);
    struct label place = place_of(profile, largest);
    bool has_place = *place.text && largest->ns > split->bottlenecks[kind] / 2;
    return text_label("%s: %s %s for %s of %s%s%s.", bottlenecks[kind].title, name.text,
                      bottlenecks[kind].loss,
                      text_percent(split->bottlenecks[kind], split->wall_ns).text, whole,
                      has_place ? ", mostly " : "", has_place ? place.text : "");
}

struct label time_verdict(const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    struct label label = verdict_of(profile, splits);
    time_splits_free(splits);
    return label;
}

struct label time_largest_place(const struct profile *profile, const struct time_split *split,
                                int part)
{
    array_for_each (largest, split->places) {
        if (largest->part != part)
            continue;
        struct label place = place_of(profile, largest);
        return *place.text ? text_label("%s %s", text_percent(largest->ns, split->parts[part]).text,
                                        place.text)
                           : place;
    }
    return (struct label){""};
}

static void add_row(struct table *table, const struct profile *profile,
                    const struct time_split *split, int part)
{
    struct label place = time_largest_place(profile, split, part);
    TABLE_ROW(table, text_time(split->parts[part] / split->steps).text,
              text_percent(split->parts[part], split->wall_ns).text, part_phrase(part), place.text);
}

void time_split_print(FILE *out, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    array_for_each (split, splits) {
        if (profile->steps)
            text_title(out, "Where a step went on %s (wall time, mean of %" PRId64 " step%s)",
                       text_device(split->device).text, split->steps, split->steps == 1 ? "" : "s");
        else
            text_title(out, "Where the recording went on %s (wall time)",
                       text_device(split->device).text);
        struct table table = {.ends_with_name = true, .name_is_remark = true};
        TABLE_ROW(&table, "time", "share", "part", "largest place");
        for (int part = 0; part < PART_COUNT; part++) {
            if (split->parts[part])
                add_row(&table, profile, split, part);
        }
        table_print(&table, out);
    }
    time_splits_free(splits);
}

cJSON *time_parts_json(const int64_t times[PART_COUNT])
{
    cJSON *object = cJSON_CreateObject(), *causes = cJSON_CreateObject();
    int64_t idle = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        char key[48];
        snprintf(key, sizeof(key), "%s_ns", part_key(part));
        json_add_integer(part < FIRST_IDLE_PART ? object : causes, key, times[part]);
        idle += part < FIRST_IDLE_PART ? 0 : times[part];
    }
    json_add_integer(object, "idle_ns", idle);
    cJSON_AddItemToObject(object, "idle_causes", causes);
    return object;
}

static cJSON *split_json(const struct profile *profile, const struct time_split *split)
{
    cJSON *object = time_parts_json(split->parts);
    json_add_integer(object, "wall_ns", split->wall_ns);
    json_add_if_known(object, "host_input_ns", profile->steps ? split->host_input_ns : NONE);
    json_add_integer(object, "steps", profile->steps ? split->steps : 0);
    cJSON *places = cJSON_AddArrayToObject(object, "places");
    int count = 0;
    array_for_each (place, split->places) {
        if (place->part == PART_COMPUTE || count++ >= PLACES_IN_JSON)
            continue;
        cJSON *row = json_append_object(places);
        cJSON_AddStringToObject(row, "part", part_key(place->part));
        json_add_text(row, "node", node_of(profile, place));
        json_add_text(row, "source", profile_text(profile, place->source));
        json_add_text(row, "cuda_call", profile_text(profile, place->call));
        json_add_integer(row, "ns", place->ns);
    }
    return object;
}

void time_split_add_json(cJSON *process, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    cJSON_AddStringToObject(process, "verdict", verdict_of(profile, splits).text);
    enum bottleneck kind = splits ? time_split_verdict(splits) : BOTTLENECK_NONE;
    json_add_text(process, "bound",
                  kind != BOTTLENECK_NONE                 ? bottlenecks[kind].key
                  : splits && time_split_computes(splits) ? "gpu"
                                                          : "");
    cJSON *devices = cJSON_AddObjectToObject(process, "time_split");
    array_for_each (split, splits)
        cJSON_AddItemToObject(devices, text_count(split->device).text, split_json(profile, split));
    time_splits_free(splits);
}

void time_parts_csv_heading(struct csv *csv)
{
    for (int part = 0; part < PART_COUNT; part++)
        csv_text(csv,
                 text_label("%s%s_ns", part < FIRST_IDLE_PART ? "" : "idle_", part_key(part)).text);
}

void time_parts_csv(struct csv *csv, const int64_t *times, int64_t steps)
{
    for (int part = 0; part < PART_COUNT; part++)
        csv_if_known(csv, times ? times[part] / steps : NONE);
}
