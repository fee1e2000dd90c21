#include "profile/inputs/kineto/unknown_events.h"

#include "profile/base/containers.h"

void unknown_events_add(struct unknown_events *unknown, const struct trace_object *event,
                        enum category category)
{
    if (category == CATEGORY_IGNORED)
        return;
    unknown->count++;
    if (category == CATEGORY_FOREIGN_CALL)
        unknown->foreign_calls++;
    else if (trace_has(event, KEY_DEVICE) || trace_has(event, KEY_STREAM))
        unknown->on_devices++;
    else
        map_add(&unknown->by_pid, strings_add_text(&unknown->pids, trace_text(event, KEY_PID)), 1);
}

void unknown_events_note_host(struct unknown_events *unknown, const char *pid)
{
    map_put(&unknown->host_pids, strings_add_text(&unknown->pids, pid), true);
}

int64_t unknown_events_on_devices(const struct unknown_events *unknown, bool has_work)
{
    int64_t count = unknown->on_devices;
    struct map_entry *entries = map_entries(&unknown->by_pid);
    array_for_each (entry, entries)
        count += map_get(&unknown->host_pids, entry->key, false) ? 0 : entry->value;
    arrfree(entries);
    /* Some accelerators are traced only through the calls that the host makes to them. */
    return count || has_work ? count : unknown->foreign_calls;
}

void unknown_events_free(struct unknown_events *unknown)
{
    strings_free(&unknown->pids);
    map_free(&unknown->by_pid);
    map_free(&unknown->host_pids);
}
