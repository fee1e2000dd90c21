/* A span for each Session.run, call of a tf.function and eager backward pass. Steps are found from
 * these, so they are recorded also while ops are not. */
#include "agent/symbols.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/coverage.h"
#include "agent/tensorflow/functions.h"
#include "agent/tensorflow/host_memory.h"
#include "agent/tensorflow/libraries.h"
#include "agent/tensorflow/sessions.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"
#include "tape/names.h"

#include <string.h>

#define SESSION_RUN "TF_SessionRun"
#define EXECUTE "TFE_Execute"
#define GRADIENT "_Z19TFE_Py_TapeGradientP7_objectS0_S0_S0_S0_S0_P10TSL_Status"

typedef void session_run_function(void *session, const void *options, const struct tf_port *feeds,
                                  void *values, int feed_count, const struct tf_port *fetches,
                                  void *results, int fetch_count, void *const *targets,
                                  int target_count, void *metadata, void *status);
typedef void execute_function(void *op, void *results, int *result_count, void *status);
typedef void *gradient_function(void *tape, void *targets, void *sources, void *seeds,
                                void *raw_sources, void *unconnected, void *status);

/* TF_Code */
enum {
    CODE_OK = 0,
    CODE_RESOURCE_EXHAUSTED = 8
};

static _Atomic bool has_run_out;

/* This thread's outermost GradientTape.gradient. Its span begins with its first eager op, since it
 * runs none while a tf.function is being traced. */
static TAPE_THREAD_LOCAL struct {
    bool is_under_way, has_run_op;
    int64_t span;
} gradient;

bool tensorflow_has_run_out_of_memory(void)
{
    return has_run_out;
}

static const struct tensorflow_api *api_beside(const void *original)
{
    const struct tensorflow_api *tf = tensorflow_api_beside(original);
    if (tf)
        host_memory_check_raw_blocks(tf);
    return tf;
}

/* Returns the span's id, or 0 if it is not recorded. */
static int64_t begin(struct tape_span_begin span)
{
    if (span.kind == TAPE_SPAN_TRAINING_CALL && tensorflow_note_training())
        host_memory_warn_if_missed();
    if (!tensorflow_is_recording())
        return 0;
    coverage_restate();
    span.id = timer_new_id();
    span.sequence = -1;
    step_counter_put_begin(&span);
    return span.id;
}

/* An epoch often ends with a call that finds no more data. */
static void end(int64_t id, bool has_failed)
{
    if (id && has_failed)
        step_counter_put_failure(id);
    if (id)
        timer_end(id);
}

/* Returns whether the call has failed. */
static bool note_outcome(const struct tensorflow_api *tf, const void *status, bool is_progress)
{
    int code = tf->TF_GetCode(status);
    if (code == CODE_RESOURCE_EXHAUSTED)
        has_run_out = true;
    else if (has_run_out && is_progress && code == CODE_OK)
        has_run_out = false;
    return code != CODE_OK;
}

/* These run also while an exception ends the job. */
static bool cleans_up(const char *type)
{
    return strncmp(type, "Destroy", strlen("Destroy")) == 0 ||
           strncmp(type, "Delete", strlen("Delete")) == 0;
}

session_run_function tensorflow_session_run EXPORTED_AS(SESSION_RUN);
void tensorflow_session_run(void *session, const void *options, const struct tf_port *feeds,
                            void *values, int feed_count, const struct tf_port *fetches,
                            void *results, int fetch_count, void *const *targets, int target_count,
                            void *metadata, void *status)
{
    FIND_ORIGINAL(session_run_function, SESSION_RUN, API_LIBRARY);
    const struct tensorflow_api *tf = api_beside(original);
    struct session_run run = {tf, feeds, fetches, targets, feed_count, fetch_count, target_count};
    int64_t id = tf ? begin(sessions_describe(&run)) : 0;
    original(session, options, feeds, values, feed_count, fetches, results, fetch_count, targets,
             target_count, metadata, status);
    if (tf)
        end(id, note_outcome(tf, status, true));
}

execute_function tensorflow_execute EXPORTED_AS(EXECUTE);
void tensorflow_execute(void *op, void *results, int *result_count, void *status)
{
    FIND_ORIGINAL(execute_function, EXECUTE, API_LIBRARY);
    const struct tensorflow_api *tf = api_beside(original);
    if (!tf) {
        original(op, results, result_count, status);
        return;
    }
    host_memory_check_tensors(tf, op);
    if (gradient.is_under_way && !gradient.has_run_op) {
        gradient.has_run_op = true;
        gradient.span = begin((struct tape_span_begin){
            .name = tape_intern_again(TAPE_EAGER_BACKWARD), .kind = TAPE_SPAN_TRAINING_CALL});
    }
    const char *name = tf->TFE_OpGetName(op, status);
    bool is_progress = has_run_out && !cleans_up(name);
    int64_t id = functions_is_one(name)
                     ? begin(functions_describe(tf, tf->TFE_OpGetContext(op, status), name))
                     : 0;
    original(op, results, result_count, status);
    end(id, note_outcome(tf, status, is_progress));
}

gradient_function tensorflow_gradient EXPORTED_AS(GRADIENT);
void *tensorflow_gradient(void *tape, void *targets, void *sources, void *seeds, void *raw_sources,
                          void *unconnected, void *status)
{
    /* It is in a Python extension, which only the caller leads to. */
    FIND_ORIGINAL(gradient_function, GRADIENT, API_LIBRARY);
    bool is_outermost = !gradient.is_under_way;
    gradient.is_under_way = true;
    void *result = original(tape, targets, sources, seeds, raw_sources, unconnected, status);
    if (is_outermost) {
        end(gradient.span, !result);
        memset(&gradient, 0, sizeof(gradient));
    }
    return result;
}
