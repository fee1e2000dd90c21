#include "profile/frameworks/pytorch_memory.h"

#include "profile/base/containers.h"

#include <string.h>

/* Ranges are named as in "Optimizer.step#AdamW.step". The outermost counts, since a wrapper such as
 * ZeroRedundancyOptimizer gives the one inside it only some of the parameters. */
struct optimizer_state optimizer_state_of(const char *path)
{
    static const struct {
        const char *name;
        struct optimizer_state state;
    } known[] = {
        {"#Adam.", {2, 2}},    {"#AdamW.", {2, 2}},   {"#NAdam.", {2, 2}},
        {"#RAdam.", {2, 2}},   {"#Adamax.", {2, 2}},  {"#Adadelta.", {2, 2}},
        {"#RMSprop.", {1, 2}}, {"#Adagrad.", {1, 1}}, {"#SGD.", {0, 1}},
    };
    const char *range = strstr(path, "Optimizer."), *name = range ? strchr(range, '#') : NULL;
    for (size_t i = 0; name && i < COUNT_OF(known); i++) {
        if (strncmp(name, known[i].name, strlen(known[i].name)) == 0)
            return known[i].state;
    }
    return (struct optimizer_state){0};
}

bool is_in_optimizer(const char *path)
{
    return strstr(path, "Optimizer.step#") || strstr(path, "Optimizer.zero_grad#");
}

bool optimizer_shards_state(const char *path)
{
    return strstr(path, "Optimizer.step#ZeroRedundancyOptimizer.");
}

bool op_is_cast(const char *op)
{
    return strcmp(op, "aten::_to_copy") == 0;
}

bool op_may_load_weights(const char *op)
{
    return op_is_cast(op) || strncmp(op, "aten::empty", strlen("aten::empty")) == 0;
}

bool op_may_downsample(const char *op)
{
    return strstr(op, "conv") || strstr(op, "pool");
}

bool modules_share_root(const char *a, const char *b)
{
    size_t length = strcspn(a, "/");
    return length == strcspn(b, "/") && strncmp(a, b, length) == 0;
}

/* These are the names of Hugging Face's heads. */
bool module_is_of_classifier(const char *path)
{
    return strstr(path, "Classification") || strstr(path, "QuestionAnswering") ||
           strstr(path, "MultipleChoice");
}
