#include "agent/jax/pjrt.h"

const struct pjrt_api *pjrt;

static struct pjrt_question question_about(const void *object)
{
    return (struct pjrt_question){{sizeof(struct pjrt_question), NULL}, .object = object};
}

static void call_without_result(enum pjrt_slot slot, struct pjrt_question *question)
{
    ((void (*)(void *))(void (*)(void))pjrt->slots[slot])(question);
}

void pjrt_destroy_error(pjrt_error *error)
{
    if (!error)
        return;
    struct pjrt_question question = question_about(error);
    call_without_result(PJRT_ERROR_DESTROY, &question);
}

struct string_view pjrt_error_message(const pjrt_error *error)
{
    struct pjrt_question question = question_about(error);
    call_without_result(PJRT_ERROR_MESSAGE, &question);
    return (struct string_view){question.answer[1].count, question.answer[0].pointer};
}

bool pjrt_ask(enum pjrt_slot slot, const void *object, struct pjrt_question *question)
{
    *question = question_about(object);
    pjrt_error *error = pjrt_call(slot, question);
    if (!error)
        return true;
    pjrt_destroy_error(error);
    *question = question_about(object);
    return false;
}

union pjrt_word pjrt_get(enum pjrt_slot slot, const void *object)
{
    struct pjrt_question question;
    pjrt_ask(slot, object, &question);
    return question.answer[0];
}

struct string_view pjrt_get_text(enum pjrt_slot slot, const void *object)
{
    struct pjrt_question question;
    return pjrt_ask(slot, object, &question)
               ? (struct string_view){question.answer[1].count, question.answer[0].pointer}
               : view_of("");
}

const struct pjrt_named_value *pjrt_find_value(const struct pjrt_named_value *values, size_t count,
                                               const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (view_is((struct string_view){values[i].name_length, values[i].name}, name))
            return &values[i];
    }
    return NULL;
}

pjrt_error *pjrt_event_failure(pjrt_event *event)
{
    if (!pjrt_get(PJRT_EVENT_IS_READY, event).flag)
        return NULL;
    struct pjrt_question question = question_about(event);
    return pjrt_call(PJRT_EVENT_ERROR, &question);
}
