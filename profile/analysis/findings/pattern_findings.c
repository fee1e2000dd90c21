/* These findings are settings of PyTorch that cost time, and have a remedy of one line. Each is a
 * pattern of a general kind, whose key it shares. docs/reference/patterns.md says how they are
 * recognised. */
#include "profile/analysis/findings/claims.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/frameworks/names.h"
#include "profile/model/clue_table.h"

enum {
    /* Anomaly detection costs each op well under this, so a longer stretch has another cause. */
    LONGEST_ANOMALY_STRETCH_NS = 20000000
};

/* Workers that restart. */

static bool is_worker_start(const struct candidate *candidate, const void *unused)
{
    (void)unused;
    return candidate->place->reason == REASON_WORKER_START;
}

static void detect_worker_restarts(const struct detection *detection)
{
    if (!detection->timing->lack)
        claim_places(detection, is_worker_start, NULL, 0);
}

static void describe_worker_restarts(struct description *text)
{
    const struct finding *finding = text->finding;
    describe_claim(text);
    text->place = timed_place_text(text->ranks, &finding->place);
    int64_t wait_ns = ((const struct claim *)finding->details)->each_ns;
    text->evidence = text_label("%s Those are the first steps of epochs, and each waits about %s.",
                                text->evidence.text, text_time(wait_ns).text);
    text->figures[0] = (struct finding_figure){"wait_ns", wait_ns};
}

/* Anomaly detection. */

/* Each forward op saves its Python stack, and each backward function has its outputs tested. */
static bool is_slowed_by_anomaly_mode(const struct candidate *candidate, const void *unused)
{
    (void)unused;
    const struct time_total *place = candidate->place;
    if (!is_host_time(candidate->category) ||
        place->ns / MAX(place->stretches, 1) > LONGEST_ANOMALY_STRETCH_NS)
        return false;
    return candidate->signs & SIGN_BACKWARD ||
           (place->part == PART_IN_NODE && !(candidate->signs & SIGN_OPTIMIZER));
}

static int64_t nan_test_time(const struct time_split *split)
{
    const unsigned wanted = SIGN_BACKWARD | SIGN_NAN_TEST;
    int64_t ns = 0;
    array_for_each (row, split->profile->node_totals) {
        if (row->step_class == split->node_class && row->device == split->device &&
            (signs_of_node(split->profile, row->node) & wanted) == wanted)
            ns += row->accelerator_ns;
    }
    return ns / split->node_steps;
}

/* A trace shows only the tests, and with check_nan=False only the agent can tell. */
static void detect_anomaly_mode(const struct detection *detection)
{
    if (detection->timing->lack)
        return;
    const struct clue *mode = clues_find(detection->profile, CLUE_ANOMALY_MODE);
    if ((mode && mode->count > (detection->splits->steps + 1) / 2) ||
        recurring_op(detection, SIGN_BACKWARD | SIGN_ANOMALY_MODE))
        claim_places(detection, is_slowed_by_anomaly_mode, NULL, nan_test_time(detection->splits));
}

static void describe_anomaly_mode(struct description *text)
{
    describe_claim(text);
    text->evidence = text_label("%s In that mode each forward op saves its Python stack, and by "
                                "default the backward pass waits to test each gradient for NaN.",
                                text->evidence.text);
}

/* DDP's broadcast of buffers. */

/* DDP packs the buffers, broadcasts and unpacks them, and copies each back, all in one scope. The
 * time before it packs them is the user's own. */
static bool is_of_buffer_broadcast(const struct candidate *candidate, const void *broadcast)
{
    const struct node_figures *op = broadcast;
    const struct node *nodes = candidate->profile->nodes;
    const struct time_total *place = candidate->place;
    if (nodes[place->node].scope != nodes[op->node].scope || place->source != op->source ||
        candidate->category == CATEGORY_PROFILER || candidate->category == CATEGORY_UNEXPLAINED)
        return false;
    if (candidate->signs & SIGN_PACKING)
        return place->part == PART_IN_NODE || place->part == PART_COPIES;
    return candidate->signs & (SIGN_BROADCAST | SIGN_UNPACKING | SIGN_COPY);
}

static void detect_buffer_broadcast(const struct detection *detection)
{
    const struct time_split *split = detection->splits;
    /* Without steps, this could be the one broadcast with which DDP starts. */
    if (detection->timing->lack || !split->profile->steps)
        return;
    const struct profile *profile = split->profile;
    array_for_each (op, profile->node_totals) {
        if (op->step_class != split->node_class || op->execs <= split->node_steps / 2 ||
            !(signs_of_node(profile, op->node) & SIGN_UNPACKING))
            continue;
        bool is_broadcast =
            array_find(node, profile->nodes,
                       node->is_collective && node->scope == profile->nodes[op->node].scope &&
                           signs_of_node(profile, node - profile->nodes) & SIGN_BROADCAST);
        if (is_broadcast && claim_places(detection, is_of_buffer_broadcast, op, 0))
            return;
    }
}

/* A step's first collective waits for the other ranks. Without it, the next one would. */
static void discount_waiting(const struct detection *detection)
{
    array_for_each (finding, detection->findings->all) {
        const struct rank *rank = findings_rank(detection->findings, finding->process);
        if (finding->kind != detection->kind || !rank->matched)
            continue;
        const struct claim *claim = finding->details;
        finding->saving -=
            MIN(claim->categories[CATEGORY_COMMUNICATION], rank_means_of(rank).waiting_ns);
    }
}

static void describe_buffer_broadcast(struct description *text)
{
    describe_claim(text);
    text->evidence = text_label("%s Before each forward pass, DDP packs all buffers, such as "
                                "BatchNorm's statistics, sends rank 0's, and copies each back.",
                                text->evidence.text);
}

/* DDP's search for unused parameters. */

/* DDP also marks each used parameter in a tensor on the host, and reads those marks back. Those ops
 * lie in no module, and come from no line of Python. */
static bool is_of_unused_search(const struct candidate *candidate, const void *unused)
{
    (void)unused;
    const struct node *nodes = candidate->profile->nodes;
    int64_t scope = nodes[candidate->place->node].scope;
    bool is_outermost =
        scope == ROOT_NODE || (candidate->signs & SIGN_BACKWARD &&
                               !strchr(profile_node_name(candidate->profile, scope), '/'));
    bool is_mark = candidate->signs & SIGN_ELEMENT_ACCESS && is_outermost &&
                   !candidate->place->source && profile_input(candidate->profile)->follows_process;
    return is_host_time(candidate->category) &&
           (is_mark || candidate->signs & (SIGN_UNUSED_SEARCH | SIGN_UNUSED_SINK));
}

static void detect_unused_search(const struct detection *detection)
{
    if (recurring_op(detection, SIGN_UNUSED_SEARCH))
        claim_places(detection, is_of_unused_search, NULL, 0);
}

static void describe_unused_search(struct description *text)
{
    describe_claim(text);
    text->evidence = text_label("%s With find_unused_parameters=True, DDP walks the whole autograd "
                                "graph in each step, and keeps a mark for each parameter.",
                                text->evidence.text);
}

/* DDP's timing of itself. */

/* It waits for its events as the model is called, in its first ten steps and in each hundredth. */
static bool is_of_ddps_timing(const struct candidate *candidate, const void *steps)
{
    const struct profile *profile = candidate->profile;
    const struct time_total *place = candidate->place;
    return candidate->category == CATEGORY_SYNC && place->node != ROOT_NODE &&
           place->steps <= 11 + *(const int64_t *)steps / 100 &&
           !name_text_has(profile_text(profile, profile->nodes[place->node].op), NAME_OP) &&
           name_text_has(profile_text(profile, place->call), NAME_EVENT_WAIT);
}

/* That matters only in a short recording, so its time is claimed and its finding dropped. */
static void discount_ddps_timing(const struct detection *detection)
{
    if (recurring_op(detection, SIGN_DDP_REDUCER) &&
        claim_places(detection, is_of_ddps_timing, &detection->splits->steps, 0))
        free(arrpop(detection->findings->all).details);
}

const struct finding_kind pattern_findings[] = {
    {"synchronisation", "DDP times its first steps", discount_ddps_timing,
     .category = CATEGORY_SYNC},
    {"input_bound", "DataLoader workers restart in each epoch", detect_worker_restarts,
     .describe = describe_worker_restarts, .pattern = "worker_restarts", .category = CATEGORY_INPUT,
     .next_command = "steps", .symptom = "waits for the DataLoader's workers to start",
     .remedy = "Pass persistent_workers=True to the DataLoader (dataloader_persistent_workers in "
               "Hugging Face's TrainingArguments). An epoch then waits only for its first batch. "
               "More workers would not help."},
    {"host_bound", "Anomaly detection is on", detect_anomaly_mode,
     .describe = describe_anomaly_mode, .pattern = "anomaly_detection", .category = CATEGORY_HOST,
     .next_command = "path", .symptom = "is held up by ops that run under anomaly detection",
     .remedy = "Anomaly detection is only for debugging. Remove "
               "torch.autograd.set_detect_anomaly(True) or "
               "torch.autograd.detect_anomaly(), or detect_anomaly=True from Lightning's Trainer."},
    {"host_bound", "DDP broadcasts the model's buffers in each step", detect_buffer_broadcast,
     discount_waiting, describe_buffer_broadcast, .pattern = "ddp_buffer_broadcast",
     .category = CATEGORY_HOST, .next_command = "path",
     .symptom = "waits for DDP's buffer broadcast",
     .remedy = "Pass broadcast_buffers=False to DistributedDataParallel, which newer PyTorch calls "
               "forward_sync_buffers. Each rank then keeps its own statistics, so broadcast them "
               "before an evaluation if they must agree."},
    {"host_bound", "DDP searches for unused parameters", detect_unused_search,
     .describe = describe_unused_search, .pattern = "ddp_unused_parameters",
     .category = CATEGORY_HOST, .next_command = "path",
     .symptom = "waits for DDP's search for unused parameters",
     .remedy = "Pass find_unused_parameters=False to DistributedDataParallel. If some parameters "
               "never get gradients, set requires_grad=False on them, or pass static_graph=True."},
    {0},
};
