#include "profile/model/schema.h"

/* The first argument is the member's position in its record. A new member takes the next one. */
#define NUMBER(position) COLUMN(COLUMN_NUMBER, position, 0)
#define STRING(position) COLUMN(COLUMN_STRING, position, 0)
#define SERIAL(position) COLUMN(COLUMN_SERIAL, position, 0)
#define BELOW(position, limit) COLUMN(COLUMN_BELOW, position, limit)
#define INDEX(position, kind) COLUMN(COLUMN_INDEX, position, kind)
#define INDEX_OR_NONE(position, kind) COLUMN(COLUMN_INDEX_OR_NONE, position, kind)
#define NODE(position) INDEX(position, DIGEST_NODES)
#define UNSTORED COLUMN(COLUMN_UNSTORED, -1, 0)

/* clang-format off */

/* Position 8 is retired. */
static const struct process process_columns = {
    .pid = NUMBER(0), .rank = NUMBER(1), .host = STRING(2), .program = STRING(3),
    .has_base_time = NUMBER(4), .base_time = NUMBER(5), .first_time = NUMBER(6),
    .last_time = NUMBER(7), .ending = NUMBER(9), .framework = STRING(10), .cupti_path = STRING(11),
    .cupti_version = NUMBER(12), .kernels_off_since = NUMBER(13), .kernels_off_reason = STRING(14),
    .step_marker = STRING(15), .stop_reason = NUMBER(16), .exit_status = NUMBER(17),
    .signal = NUMBER(18), .exception = STRING(19), .world_size = NUMBER(20),
    .input_kind = UNSTORED};

/* Positions 4 and 9 are retired. */
static const struct recording recording_columns = {
    .max_size = NUMBER(0), .min_free = NUMBER(1), .runner = NUMBER(2), .selects_steps = NUMBER(3),
    .extra_buffer_bytes = NUMBER(5), .seen_until = NUMBER(6),
    .lacks_times = NUMBER(7), .unrecorded_ns = NUMBER(8), .splits_host_windows = NUMBER(10),
    .kernels_paused_ns = NUMBER(11), .kernels_off_again = NUMBER(12), .peak_flops = NUMBER(13),
    .peak_bytes = NUMBER(14), .has_glances = NUMBER(15)};

static const struct unended unended_columns = {
    .thread = NUMBER(0), .name = STRING(1), .is_call = NUMBER(2), .start = NUMBER(3),
    .node = NODE(4), .source = STRING(5), .precedes_sync = NUMBER(6), .is_overtaken = NUMBER(7),
    .is_stuck = NUMBER(8), .device = NUMBER(9), .stream = NUMBER(10), .kernel = STRING(11)};

static const struct thread_stack thread_stack_columns = {
    .thread = NUMBER(0), .source = STRING(1), .activity = BELOW(2, TAPE_ACTIVITY_COUNT),
    .sampled = STRING(3), .since = NUMBER(4)};

static const struct device_error device_error_columns = {
    .code = NUMBER(0), .name = STRING(1), .time = NUMBER(2), .call = STRING(3), .node = NODE(4),
    .source = STRING(5), .is_blocking = NUMBER(6), .device = NUMBER(7), .launches = NUMBER(8),
    .may_lack_suspects = NUMBER(9)};

static const struct suspect suspect_columns = {
    .kernel = STRING(0), .call = STRING(1), .node = NODE(2), .module = STRING(3),
    .source = STRING(4), .launches = NUMBER(5), .last_launched_at = NUMBER(6),
    .state = BELOW(7, SUSPECT_STATE_COUNT), .is_asserting = NUMBER(8), .is_in_graph = NUMBER(9)};

static const struct thread_name thread_name_columns = {.thread = NUMBER(0), .name = STRING(1)};
static const struct loss loss_columns = {.cause = STRING(0), .count = NUMBER(1)};
static const struct warning warning_columns = {.text = STRING(0)};

static const struct clue clue_columns = {
    .kind = NUMBER(0), .source = STRING(1), .text = STRING(2), .count = SERIAL(3), .ns = NUMBER(4)};

static const struct node node_columns = {
    .name = STRING(0), .op = STRING(1), .scope = NODE(2), .is_collective = NUMBER(3)};

static const struct node_figures node_figures_columns = {
    .node = NODE(0), .device = NUMBER(1), .step_class = NUMBER(2), .execs = NUMBER(3),
    .device_events = NUMBER(4), .host_ns = NUMBER(5), .accelerator_ns = NUMBER(6),
    .host_micros = NUMBER(7), .accelerator_micros = NUMBER(8), .requested_bytes = NUMBER(9),
    .peak_bytes = NUMBER(10), .residual_bytes = NUMBER(11), .persistent_bytes = NUMBER(12),
    .most_persistent_bytes = NUMBER(13), .source = STRING(14)};

static const struct cost_total cost_total_columns = {
    .node = NODE(0), .device = NUMBER(1), .is_in_step = NUMBER(2), .op = STRING(3),
    .work_class = BELOW(4, WORK_CLASS_COUNT), .precision = BELOW(5, PRECISION_COUNT),
    .traits = NUMBER(6), .intensity = NUMBER(7), .calls = NUMBER(8), .kernels = NUMBER(9),
    .ns = NUMBER(10), .flops = NUMBER(11), .least_flops = NUMBER(12), .bytes = NUMBER(13),
    .fusable_ns = NUMBER(14), .misaligned_size = NUMBER(15), .shapes = STRING(16),
    .source = STRING(17)};

static const struct cost_coverage cost_coverage_columns = {.steps = SERIAL(0)};

static const struct shaped_step shaped_step_columns = {
    .number = NUMBER(0), .starts_at = NUMBER(1), .ends_at = NUMBER(2), .flops = NUMBER(3),
    .recomputed_flops = NUMBER(4), .masked_flops = NUMBER(5), .optimizer_flops = NUMBER(6),
    .kernels = NUMBER(7), .kernel_sum_ns = NUMBER(8)};

static const struct device device_columns = {
    .device = NUMBER(0), .name = STRING(1), .uuid = STRING(2), .memory_bytes = NUMBER(3),
    .events = NUMBER(4), .first_start = NUMBER(5), .last_end = NUMBER(6), .busy_ns = NUMBER(7),
    .compute_ns = NUMBER(8), .communication_ns = NUMBER(9), .kernel_busy_ns = NUMBER(10)};

static const struct op_total op_total_columns = {
    .op = STRING(0), .events = NUMBER(1), .sum_ns = NUMBER(2)};

static const struct work_totals work_totals_columns = {
    .count = {NUMBER(0), NUMBER(1), NUMBER(2)}, .sum_ns = {NUMBER(3), NUMBER(4), NUMBER(5)},
    .copy_bytes = NUMBER(6), .copies_without_bytes = NUMBER(7), .untimed = NUMBER(8),
    .without_launch = NUMBER(9), .unfinished_launches = NUMBER(10),
    .unmapped_graph_work = NUMBER(11)};

/* Position 13 is retired. */
static const struct step step_columns = {
    .number = NUMBER(0), .start = NUMBER(1), .end = NUMBER(2), .rule = NUMBER(3),
    .step_class = BELOW(4, CLASS_OUTSIDE + 1), .host_ns = NUMBER(5), .device_events = NUMBER(6),
    .device_sum_ns = NUMBER(7), .first_device = NUMBER(8), .device_count = SERIAL(9),
    .lacks_kernels = NUMBER(10), .non_step = NUMBER(11), .lacks_ops = NUMBER(12),
    .input_ns = NUMBER(14), .starts_at = NUMBER(15), .ends_at = NUMBER(16),
    .has_unknown_time = NUMBER(17), .serial = SERIAL(18), .follows_missing_kernels = NUMBER(19),
    .merged_count = SERIAL(20), .last_number = NUMBER(21), .sum_ns = NUMBER(22),
    .window_sum_ns = NUMBER(23), .slowest_ns = NUMBER(24), .slowest_number = NUMBER(25),
    .collections = {.count = NUMBER(26), .ns = NUMBER(27), .full_count = NUMBER(28),
                    .full_ns = NUMBER(29)},
    .signature = NUMBER(30), .trial = NUMBER(31), .copy_events = NUMBER(32),
    .copy_sum_ns = NUMBER(33)};

static const struct step_device step_device_columns = {
    .device = NUMBER(0), .events = NUMBER(1), .busy_ns = NUMBER(2), .peak_allocated = NUMBER(3),
    .peak_reserved = NUMBER(4), .peak_driver = NUMBER(5), .span_ns = NUMBER(6),
    .parts = {[PART_COMPUTE] = NUMBER(7), [PART_COMMUNICATION] = NUMBER(8),
              [PART_COPIES] = NUMBER(9), [PART_INPUT] = NUMBER(10), [PART_SYNC] = NUMBER(11),
              [PART_IN_NODE] = NUMBER(12), [PART_BETWEEN_OPS] = NUMBER(13),
              [PART_OTHER_STREAM] = NUMBER(14), [PART_LAUNCH_GAP] = NUMBER(15),
              [PART_UNKNOWN] = NUMBER(16), [PART_COLLECTOR] = NUMBER(31)},
    .last_end = NUMBER(17),
    .categories = {[CATEGORY_COMPUTE] = NUMBER(18), [CATEGORY_COMMUNICATION] = NUMBER(19),
                   [CATEGORY_COPIES] = NUMBER(20), [CATEGORY_PAGEABLE] = NUMBER(21),
                   [CATEGORY_INPUT] = NUMBER(22), [CATEGORY_SYNC] = NUMBER(23),
                   [CATEGORY_LAUNCHES] = NUMBER(24), [CATEGORY_HOST] = NUMBER(25),
                   [CATEGORY_ALLOCATOR] = NUMBER(26), [CATEGORY_COMPILATION] = NUMBER(27),
                   [CATEGORY_OTHER_STREAM] = NUMBER(28), [CATEGORY_PROFILER] = NUMBER(29),
                   [CATEGORY_UNEXPLAINED] = NUMBER(30), [CATEGORY_COLLECTOR] = NUMBER(32)}};

static const struct merging merging_columns = {
    .until = SERIAL(0), .group_bits = BELOW(1, MOST_GROUP_BITS + 1), .next_file = SERIAL(2),
    .median_ns = NUMBER(3)};

static const struct row_block row_block_columns = {
    .file = SERIAL(0), .offset = SERIAL(1), .size = SERIAL(2), .first_serial = SERIAL(3),
    .count = SERIAL(4), .start = NUMBER(5), .until = NUMBER(6), .lowest_number = NUMBER(7),
    .highest_number = NUMBER(8)};

static const struct step_bin step_bin_columns = {
    .series = {.figure = NUMBER(0), .sort = NUMBER(1), .device = NUMBER(2)},
    .ns = NUMBER(3), .count = SERIAL(4)};

static const struct time_total time_total_columns = {
    .step_class = BELOW(0, CLASS_OUTSIDE + 1), .device = NUMBER(1), .part = BELOW(2, PART_COUNT),
    .reason = NUMBER(3), .node = NODE(4), .source = STRING(5), .call = STRING(6), .ns = NUMBER(7),
    .stretches = NUMBER(8), .steps = NUMBER(9),
    .behind = {.part = BELOW(10, PART_COUNT), .node = NODE(11), .source = STRING(12)},
    .behind_ns = NUMBER(13), .stall = NUMBER(14),
    .sampled_ns = {NUMBER(15), NUMBER(16), NUMBER(17), NUMBER(18), NUMBER(19), NUMBER(20)},
    .non_step = NUMBER(21), .worst_ns = NUMBER(22), .worst_step = NUMBER(23)};

static const struct stall stall_columns = {
    .start = NUMBER(0), .ns = NUMBER(1), .step = NUMBER(2), .waits_for_user = NUMBER(3),
    .is_pause = NUMBER(4), .part = BELOW(5, PART_COUNT), .node = NODE(6), .source = STRING(7),
    .call = STRING(8)};

static const struct memory memory_columns = {
    .device = NUMBER(0), .level = NUMBER(1), .events = NUMBER(2), .peak_net = NUMBER(3),
    .peak_allocated = NUMBER(4), .peak_reserved = NUMBER(5), .peak_time = NUMBER(6),
    .live_blocks = NUMBER(7), .failed_requests = NUMBER(8), .last_allocated = NUMBER(9),
    .last_reserved = NUMBER(10)};

static const struct site site_columns = {
    .node = NODE(0), .op = STRING(1), .source = STRING(2), .module = STRING(3),
    .traits = NUMBER(4)};

/* These take ten positions. */
#define REQUEST_FACTS(first)                                                                       \
    {.phase = BELOW(first, MEMORY_PHASE_COUNT), .extensions = SERIAL((first) + 1),                 \
     .shape = {.rank = BELOW((first) + 2, TAPE_MAX_RANK + 1), .dtype = NUMBER((first) + 3),        \
               .sizes = {NUMBER((first) + 4), NUMBER((first) + 5), NUMBER((first) + 6),            \
                         NUMBER((first) + 7), NUMBER((first) + 8), NUMBER((first) + 9)}}}

static const struct snapshot snapshot_columns = {
    .device = NUMBER(0), .level = NUMBER(1), .purpose = NUMBER(2), .time = NUMBER(3),
    .allocated = NUMBER(4), .reserved = NUMBER(5), .driver = NUMBER(6), .requested = NUMBER(7),
    .site = INDEX_OR_NONE(8, DIGEST_SITES), .is_fatal = NUMBER(9), .request = REQUEST_FACTS(10),
    .period_start = NUMBER(20), .still_needed = NUMBER(21)};

static const struct held_block held_block_columns = {
    .snapshot = NUMBER(0), .site = INDEX(1, DIGEST_SITES), .holder = STRING(2), .module = STRING(3),
    .kind = BELOW(4, KIND_COUNT), .address = NUMBER(5), .bytes = NUMBER(6),
    .allocated_at = NUMBER(7), .freed_at = NUMBER(8), .request = REQUEST_FACTS(9),
    .is_trainable = NUMBER(19), .is_collected = NUMBER(20), .traits = NUMBER(21),
    .first_bytes = NUMBER(22)};

static const struct growth growth_columns = {
    .device = NUMBER(0), .level = NUMBER(1), .site = INDEX(2, DIGEST_SITES),
    .first_step = NUMBER(3), .last_step = NUMBER(4), .bytes_per_step = NUMBER(5),
    .live_bytes = NUMBER(6)};

static const struct garbage garbage_columns = {
    .device = NUMBER(0), .site = INDEX(1, DIGEST_SITES), .collections = NUMBER(2),
    .freed_bytes = NUMBER(3), .most_bytes = NUMBER(4),
    .at_peak = {.collected = NUMBER(5), .suspected = NUMBER(6)},
    .at_failure = {.collected = NUMBER(7), .suspected = NUMBER(8)}};

static const struct collector collector_columns = {
    .is_recorded = NUMBER(0),
    .all = {.count = NUMBER(1), .ns = NUMBER(2), .full_count = NUMBER(3), .full_ns = NUMBER(4)},
    .requested_count = NUMBER(5), .requested_ns = NUMBER(6), .longest_ns = NUMBER(7),
    .last_full_start = NUMBER(8), .freed_gpu_bytes = NUMBER(9), .last_other_time = NUMBER(10)};

static const struct collection collection_columns = {
    .thread = NUMBER(0), .start = NUMBER(1), .end = NUMBER(2), .generation = NUMBER(3),
    .is_requested = NUMBER(4), .is_continued = NUMBER(5), .node = NODE(6), .source = STRING(7)};

static const struct python_sample python_sample_columns = {
    .thread = NUMBER(0), .start = NUMBER(1), .end = NUMBER(2), .source = STRING(3),
    .activity = BELOW(4, TAPE_ACTIVITY_COUNT)};

static const struct lost_stretch lost_stretch_columns = {
    .device = NUMBER(0), .start = NUMBER(1), .end = NUMBER(2), .category = BELOW(3, CATEGORY_COUNT),
    .part = BELOW(4, PART_COUNT), .node = NODE(5), .source = STRING(6), .call = STRING(7),
    .place_ns = NUMBER(8)};

static const struct collective collective_columns = {
    .step = NUMBER(0), .node = NODE(1), .group = STRING(2), .sequence = NUMBER(3),
    .bytes = NUMBER(4), .host_start = NUMBER(5), .device_events = NUMBER(6),
    .device_start = NUMBER(7), .device_sum_ns = NUMBER(8), .host_ns = NUMBER(9), .peer = NUMBER(10),
    .batch = NUMBER(11), .source = STRING(12), .group_size = NUMBER(13),
    .form = BELOW(14, FORM_COUNT)};

static const struct collective_total collective_total_columns = {
    .node = NODE(0), .group = STRING(1), .count = NUMBER(2), .device_sum_ns = NUMBER(3),
    .bytes = NUMBER(4), .first_sequence = NUMBER(5), .last_sequence = NUMBER(6)};

#define WEIGHTED(first) {.ms = NUMBER(first), .sum = NUMBER((first) + 1)}

static const struct health_span health_span_columns = {
    .device = SERIAL(0), .start = NUMBER(1), .end = NUMBER(2), .readings = SERIAL(3),
    .flags = NUMBER(4), .reasons = NUMBER(5), .causes = NUMBER(6), .mhz = WEIGHTED(7),
    .throttled_mhz = WEIGHTED(9), .capped_mhz = WEIGHTED(11), .judged_ms = NUMBER(13),
    .throttled_readings = SERIAL(14), .milliwatts = WEIGHTED(15), .millijoules = WEIGHTED(17),
    .counter = NUMBER(19), .limit_milliwatts = NUMBER(20), .max_mhz = NUMBER(21),
    .memory_mhz = NUMBER(22), .default_milliwatts = NUMBER(23), .celsius = NUMBER(24),
    .used_bytes = NUMBER(25), .total_bytes = NUMBER(26), .relatives = NUMBER(27),
    .strangers = NUMBER(28), .unidentified = NUMBER(29), .others_bytes = NUMBER(30),
    .listed_ms = NUMBER(31), .shared_ms = NUMBER(32), .shared_readings = SERIAL(33),
    .others_busy_percent = WEIGHTED(34)};

static const struct xid xid_columns = {
    .device = SERIAL(0), .number = NUMBER(1), .count = SERIAL(2), .first_time = NUMBER(3),
    .last_time = NUMBER(4)};

static const struct memory_reading memory_reading_columns = {
    .device = SERIAL(0), .time = NUMBER(1), .follows_failure = NUMBER(2), .used_bytes = NUMBER(3),
    .total_bytes = NUMBER(4), .own_bytes = NUMBER(5), .listed_bytes = NUMBER(6),
    .allocated = NUMBER(7), .reserved = NUMBER(8), .driver = NUMBER(9)};

static const struct detail_header detail_header_columns = {
    .row = INDEX_OR_NONE(0, DIGEST_STEPS), .start = NUMBER(1), .end = NUMBER(2),
    .reasons = NUMBER(3), .is_partial = NUMBER(4), .lacks_ranges = NUMBER(5),
    .lacks_kernels = NUMBER(6), .is_cut_short = NUMBER(7)};

static const struct span span_columns = {
    .thread = NUMBER(0), .name = STRING(1), .kind = NUMBER(2), .start = NUMBER(3), .end = NUMBER(4),
    .exec = INDEX_OR_NONE(5, DIGEST_EXECS), .waited = NUMBER(6), .compute_start = NUMBER(7),
    .compute_end = NUMBER(8), .shapes = STRING(9), .gradient_link = NUMBER(10)};

static const struct exec exec_columns = {
    .node = NODE(0), .start = NUMBER(1), .end = NUMBER(2), .host_ns = NUMBER(3),
    .is_scope = NUMBER(4), .is_continued = NUMBER(5), .has_transfer = NUMBER(6), .group = STRING(7),
    .sequence = NUMBER(8), .bytes = NUMBER(9), .module = STRING(10), .source = STRING(11),
    .traits = NUMBER(12), .peer = NUMBER(13), .group_size = NUMBER(14), .form = BELOW(15, FORM_COUNT),
    .shapes = STRING(16)};

static const struct call call_columns = {
    .thread = NUMBER(0), .name = STRING(1), .kind = NUMBER(2), .start = NUMBER(3), .end = NUMBER(4),
    .exec = INDEX_OR_NONE(5, DIGEST_EXECS), .op = STRING(6)};

static const struct order order_columns = {
    .call = INDEX(0, DIGEST_CALLS), .role = NUMBER(1), .stream = NUMBER(2), .event = NUMBER(3)};

static const struct work work_columns = {
    .kind = BELOW(0, TAPE_MEMSET + 1), .name = STRING(1), .device = NUMBER(2), .stream = NUMBER(3),
    .start = NUMBER(4), .end = NUMBER(5), .bytes = NUMBER(6), .from_device = NUMBER(7),
    .to_device = NUMBER(8), .call = INDEX_OR_NONE(9, DIGEST_CALLS),
    .exec = INDEX_OR_NONE(10, DIGEST_EXECS), .grid = {NUMBER(11), NUMBER(12), NUMBER(13)},
    .block = {NUMBER(14), NUMBER(15), NUMBER(16)}, .priced_op = UNSTORED};

static const struct block_event block_event_columns = {
    .time = NUMBER(0), .device = NUMBER(1), .level = NUMBER(2), .bytes = NUMBER(3),
    .allocated = NUMBER(4), .reserved = NUMBER(5), .node = INDEX_OR_NONE(6, DIGEST_NODES),
    .exec = INDEX_OR_NONE(7, DIGEST_EXECS), .is_persistent = NUMBER(8)};

static const struct holding holding_columns = {
    .device = NUMBER(0), .level = NUMBER(1), .node = INDEX_OR_NONE(2, DIGEST_NODES),
    .bytes = NUMBER(3), .reserved = NUMBER(4)};

/* Neither compiles unless the columns are of the member's own struct. */
#define ARRAY(kind, owner, member, columns)                                                        \
    {ROW_SCHEMA(kind, columns), offsetof(struct owner, member),                                    \
     _Generic(((struct owner *)0)->member[0], __typeof__((void)0, columns): false)}
#define SINGLE(kind, owner, member, columns)                                                       \
    {ROW_SCHEMA(kind, columns), offsetof(struct owner, member),                                    \
     _Generic(((struct owner *)0)->member, __typeof__((void)0, columns): true)}

/* clang-format on */

const struct table_schema profile_tables[] = {
    ARRAY(DIGEST_NODES, profile, nodes, node_columns),
    ARRAY(DIGEST_STEPS, profile, steps, step_columns),
    ARRAY(DIGEST_STEP_DEVICES, profile, step_devices, step_device_columns),
    ARRAY(22, profile, non_steps, step_columns),
    ARRAY(13, profile, collectives, collective_columns),
    ARRAY(DIGEST_NODE_TOTALS, profile, node_totals, node_figures_columns),
    ARRAY(15, profile, devices, device_columns),
    ARRAY(16, profile, ops, op_total_columns),
    ARRAY(DIGEST_MEMORY, profile, memory, memory_columns),
    ARRAY(DIGEST_SITES, profile, sites, site_columns),
    ARRAY(DIGEST_SNAPSHOTS, profile, snapshots, snapshot_columns),
    ARRAY(DIGEST_HELD_BLOCKS, profile, held_blocks, held_block_columns),
    ARRAY(25, profile, growth, growth_columns),
    ARRAY(51, profile, garbage, garbage_columns),
    ARRAY(19, profile, threads, thread_name_columns),
    ARRAY(20, profile, losses, loss_columns),
    ARRAY(21, profile, warnings, warning_columns),
    ARRAY(56, profile, clues, clue_columns),
    ARRAY(26, profile, collective_totals, collective_total_columns),
    ARRAY(27, profile, open_spans, unended_columns),
    ARRAY(28, profile, unfinished_launches, unended_columns),
    ARRAY(29, profile, kernel_totals, node_figures_columns),
    ARRAY(DIGEST_TIME_TOTALS, profile, time_totals, time_total_columns),
    ARRAY(DIGEST_STALLS, profile, stalls, stall_columns),
    ARRAY(32, profile, stall_totals, time_total_columns),
    ARRAY(38, profile, row_blocks, row_block_columns),
    ARRAY(39, profile, step_bins, step_bin_columns),
    ARRAY(49, profile, non_step_totals, time_total_columns),
    ARRAY(48, profile, thread_stacks, thread_stack_columns),
    ARRAY(55, profile, suspects, suspect_columns),
    ARRAY(57, profile, cost_totals, cost_total_columns),
    ARRAY(58, profile, shaped_steps, shaped_step_columns),
    SINGLE(59, profile, cost_coverage, cost_coverage_columns),
    ARRAY(60, profile, health, health_span_columns),
    ARRAY(61, profile, xids, xid_columns),
    ARRAY(62, profile, memory_readings, memory_reading_columns),
    SINGLE(54, profile, device_error, device_error_columns),
    SINGLE(2, profile, process, process_columns),
    SINGLE(5, profile, recording, recording_columns),
    SINGLE(8, profile, merging, merging_columns),
    SINGLE(37, profile, collector, collector_columns),
    SINGLE(3, profile, totals, work_totals_columns),
    {{0}, 0, false},
};

const struct table_schema detail_tables[] = {
    SINGLE(DIGEST_DETAIL, detail, header, detail_header_columns),
    ARRAY(40, detail, spans, span_columns),
    ARRAY(DIGEST_EXECS, detail, execs, exec_columns),
    ARRAY(DIGEST_CALLS, detail, calls, call_columns),
    ARRAY(43, detail, work, work_columns),
    ARRAY(44, detail, blocks, block_event_columns),
    ARRAY(45, detail, holdings, holding_columns),
    ARRAY(50, detail, collections, collection_columns),
    ARRAY(52, detail, samples, python_sample_columns),
    ARRAY(53, detail, lost, lost_stretch_columns),
    ARRAY(46, detail, figures, node_figures_columns),
    ARRAY(47, detail, orders, order_columns),
    {{0}, 0, false},
};

const struct table_schema *schema_find(const struct table_schema *tables, int64_t kind)
{
    for (const struct table_schema *table = tables; table->row.kind; table++) {
        if (table->row.kind == kind)
            return table;
    }
    return NULL;
}

struct table_rows schema_rows(const struct table_schema *table, const void *owner)
{
    int64_t *members = (int64_t *)((const char *)owner + table->offset);
    if (table->is_single)
        return (struct table_rows){members, 1};
    memcpy(&members, (const char *)owner + table->offset, sizeof(members));
    return (struct table_rows){members, arrlen(members)};
}

static void set_array(const struct table_schema *table, void *owner, int64_t *members)
{
    memcpy((char *)owner + table->offset, &members, sizeof(members));
}

void schema_add_row(const struct table_schema *table, void *owner, const struct stored_row *stored)
{
    struct table_rows rows = schema_rows(table, owner);
    int64_t *row = rows.members;
    if (!table->is_single) {
        rows.members = array_reach(row, table->row.member_count * sizeof(*row), rows.count);
        set_array(table, owner, rows.members);
        row = rows.members + rows.count * table->row.member_count;
    }
    row_decode(&table->row, stored, row);
}

void schema_free_rows(const struct table_schema *tables, void *owner)
{
    for (const struct table_schema *table = tables; table->row.kind; table++) {
        if (table->is_single)
            continue;
        int64_t *members = schema_rows(table, owner).members;
        arrfree(members);
        set_array(table, owner, NULL);
    }
}

#define SERIAL_LIMIT (INT64_C(1) << MOST_GROUP_BITS)

/* Returns the first value that is too high for the column, or NONE if any value will do. */
static int64_t limit_of(int64_t column, const struct profile *profile, const struct detail *detail)
{
    int argument = column_argument(column);
    switch (column_type(column)) {
    case COLUMN_SERIAL:
        return SERIAL_LIMIT;
    case COLUMN_BELOW:
        return argument;
    case COLUMN_INDEX:
    case COLUMN_INDEX_OR_NONE: {
        const struct table_schema *table = schema_find(profile_tables, argument);
        return table ? schema_rows(table, profile).count
                     : schema_rows(schema_find(detail_tables, argument), detail).count;
    }
    default:
        return NONE;
    }
}

bool schema_rows_are_sound(const struct row_schema *schema, const void *rows, int64_t count,
                           const struct profile *profile, const struct detail *detail)
{
    const int64_t *members = rows;
    bool sound = true;
    for (int i = 0; i < schema->member_count; i++) {
        int64_t lowest = column_type(schema->columns[i]) == COLUMN_INDEX_OR_NONE ? NONE : 0;
        int64_t limit = limit_of(schema->columns[i], profile, detail);
        for (int64_t row = 0; limit != NONE && row < count; row++) {
            int64_t value = members[row * schema->member_count + i];
            sound &= value >= lowest && value < limit;
        }
    }
    return sound;
}

/* Checks the detail's tables, or with NULL the profile's. */
static bool tables_are_sound(const struct profile *profile, const struct detail *detail)
{
    const struct table_schema *table = detail ? detail_tables : profile_tables;
    for (; table->row.kind; table++) {
        struct table_rows rows = schema_rows(table, detail ? (const void *)detail : profile);
        if (!schema_rows_are_sound(&table->row, rows.members, rows.count, profile, detail))
            return false;
    }
    return true;
}

/* Once rows have been merged they must be in order, since they are found by bisection. */
static bool steps_are_sound(const struct profile *profile, const struct step *rows, bool are_steps)
{
    int64_t count = 0;
    array_for_each (row, rows) {
        bool is_in_its_table =
            are_steps ? !row->non_step && row->step_class != CLASS_OUTSIDE : row->non_step != 0;
        bool has_its_devices =
            row->first_device >= 0 &&
            row->first_device <= arrlen(profile->step_devices) - row->device_count;
        bool is_in_order = profile->merging.until ? row == rows || row[-1].serial < row->serial
                                                  : !row->merged_count;
        count += step_weight(row);
        if (!is_in_its_table || !has_its_devices || !is_in_order || count >= SERIAL_LIMIT)
            return false;
    }
    return true;
}

static bool detail_is_sound(const struct profile *profile, const struct detail *detail)
{
    int64_t row = detail->header.row;
    bool sound =
        tables_are_sound(profile, detail) && (row == NONE || !profile->steps[row].merged_count);
    array_for_each (block, detail->blocks)
        sound &= block->bytes != INT64_MIN; /* a free, whose size would be negative too */
    return sound;
}

bool schema_profile_is_sound(const struct profile *profile)
{
    bool sound = arrlen(profile->nodes) > 0 && tables_are_sound(profile, NULL) &&
                 steps_are_sound(profile, profile->steps, true) &&
                 steps_are_sound(profile, profile->non_steps, false);
    array_for_each (block, profile->row_blocks)
        sound &= block->start >= 0;
    int64_t count = 0;
    array_for_each (bin, profile->step_bins)
        sound = sound && (count += bin->count) < SERIAL_LIMIT && bin->ns >= 0 &&
                bin->ns < INT64_MAX / 2;
    array_for_each (snapshot, profile->snapshots)
        sound &= snapshot->site != NONE || snapshot->purpose != SNAPSHOT_FAILURE;
    array_for_each (detail, profile->kept)
        sound &= detail_is_sound(profile, detail);
    return sound;
}
