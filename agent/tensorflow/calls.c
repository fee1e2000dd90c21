/* A span for each Session.run and each call of a tf.function. Steps are found from these, so they
 * are recorded also while ops are not. */
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/functions.h"
#include "agent/tensorflow/sessions.h"
#include "agent/tensorflow/symbols.h"
#include "host_timers/step_counter.h"
#include "host_timers/timers.h"

#define SESSION_RUN "TF_SessionRun"
#define EXECUTE "TFE_Execute"

typedef void session_run_function(void *session, const void *options, const struct tf_port *feeds,
                                  void *values, int feed_count, const struct tf_port *fetches,
                                  void *results, int fetch_count, void *const *targets,
                                  int target_count, void *metadata, void *status);
typedef void execute_function(void *op, void *results, int *result_count, void *status);

/* Leaves the id 0 if the call is not recorded. */
static void begin(struct tape_span_begin *span)
{
    if (span->kind == TAPE_SPAN_TRAINING_CALL)
        tensorflow_note_training();
    if (!tensorflow_is_recording())
        return;
    span->id = timer_new_id();
    span->sequence = -1;
    step_counter_put_begin(span);
}

/* An epoch often ends with a call that finds no more data. */
static void end(int64_t id, const void *status)
{
    if (id && tf.TF_GetCode(status) != 0)
        step_counter_put_failure(id);
    if (id)
        timer_end(id);
}

session_run_function tensorflow_session_run TENSORFLOW_EXPORT(SESSION_RUN);
void tensorflow_session_run(void *session, const void *options, const struct tf_port *feeds,
                            void *values, int feed_count, const struct tf_port *fetches,
                            void *results, int fetch_count, void *const *targets, int target_count,
                            void *metadata, void *status)
{
    FIND_ORIGINAL(session_run_function, SESSION_RUN, API_LIBRARY);
    struct tape_span_begin span = {0};
    if (tensorflow_api_is_usable(original)) {
        sessions_describe(
            &(struct session_run){feeds, fetches, targets, feed_count, fetch_count, target_count},
            &span);
        begin(&span);
    }
    original(session, options, feeds, values, feed_count, fetches, results, fetch_count, targets,
             target_count, metadata, status);
    end(span.id, status);
}

execute_function tensorflow_execute TENSORFLOW_EXPORT(EXECUTE);
void tensorflow_execute(void *op, void *results, int *result_count, void *status)
{
    FIND_ORIGINAL(execute_function, EXECUTE, API_LIBRARY);
    struct tape_span_begin span = {0};
    if (tensorflow_api_is_usable(original) && functions_describe(op, status, &span))
        begin(&span);
    original(op, results, result_count, status);
    end(span.id, status);
}
