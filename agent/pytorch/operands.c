#include "agent/pytorch/operands.h"

#include "agent/addresses.h"
#include "agent/pytorch/record_function.h"
#include "host_timers/selection.h"
#include "host_timers/shape_sampling.h"
#include "tape/operands.h"
#include "tape/rings.h"

#include <dlfcn.h>

#define IS_SAME_SIZE "_ZN2at4_ops12is_same_size4callERKNS_6TensorES4_"
#define SQUEEZE "_ZN2at4_ops13squeeze__dims4callERNS_6TensorEN3c108ArrayRefIlEE"
#define REQUIRE_GRADIENT "_ZN2at4_ops14requires_grad_4callERNS_6TensorEb"

/* The other tags of a value differ between releases. Each is 0 until a probe has shown it. */
static struct {
    uint32_t integer, boolean, list;
} tags;

static uint64_t handle;

/* A c10::ListImpl starts with a std::vector of values. */
static struct inputs items_of(const struct value *list)
{
    const struct value *first = pointer_at(list->object, tensors_first_member());
    const struct value *end = pointer_at(list->object, tensors_first_member() + sizeof(void *));
    return (struct inputs){first, ((uintptr_t)end - (uintptr_t)first) / sizeof(*first)};
}

bool operands_read_tensor(const tensor *of, struct tape_operand *operand)
{
    struct tensor_shape shape;
    if (!tensor_read_shape(of, &shape) || !shape.strides)
        return false;
    operand->kind = TAPE_OPERAND_TENSOR;
    operand->dtype = shape.type;
    operand->traits = shape.is_on_host ? TAPE_IS_ON_HOST : 0;
    tape_operand_set_shape(operand, shape.sizes, shape.strides, shape.rank);
    return true;
}

static bool read_tensor(const struct value *value, struct tape_operand *operand)
{
    return value->tag == TAG_TENSOR && operands_read_tensor(value->tensor, operand);
}

/* A list of mixed types is left out, since its bytes would not follow from one of them. */
static bool read_tensors(struct inputs items, struct tape_operand *operand)
{
    for (size_t i = 0; i < items.count; i++) {
        struct tape_operand item = {0};
        if (!read_tensor(&items.values[i], &item) || (i && item.dtype != operand->dtype))
            return false;
        operand->dtype = item.dtype;
        operand->elements = (int64_t)((uint64_t)operand->elements + item.elements);
    }
    operand->kind = TAPE_OPERAND_TENSORS;
    return items.count;
}

static bool read_integers(struct inputs items, struct tape_operand *operand)
{
    if (items.count > TAPE_MAX_RANK)
        return false;
    for (size_t i = 0; i < items.count; i++) {
        const struct value *item = &items.values[i];
        if (!item->tag || (item->tag != tags.integer && item->tag != tags.boolean))
            return false;
        operand->sizes[i] = item->tag == tags.integer ? item->integer : item->boolean;
    }
    operand->kind = TAPE_OPERAND_INTEGERS;
    operand->rank = (int64_t)items.count;
    return items.count;
}

static bool read_operand(struct inputs inputs, size_t position, bool wants_integers,
                         struct tape_operand *operand)
{
    const struct value *value = &inputs.values[position];
    *operand = (struct tape_operand){.position = (int64_t)position};
    if (read_tensor(value, operand)) {
        for (const struct value *other = inputs.values; other < value; other++) {
            if (other->tag == TAG_TENSOR && other->tensor == value->tensor)
                operand->elements = 0;
        }
        return true;
    }
    bool is_list = value->tag && value->tag == tags.list;
    struct inputs items = is_list ? items_of(value) : (struct inputs){value, 1};
    return (is_list && read_tensors(items, operand)) ||
           (wants_integers && read_integers(items, operand));
}

/* Elsewhere an integer may be the job's data, and no formula needs it. */
static bool has_settings(const char *name)
{
    return strstr(name, "convolution") || strstr(name, "attention") || strstr(name, "_attn") ||
           strstr(name, "_pool");
}

static void put_operands(const char *name, struct inputs inputs)
{
    struct tape_operand held = {0}, next;
    bool wants_integers = inputs.count > 3 && has_settings(name);
    for (size_t i = 0; i < inputs.count && i < TAPE_MAX_OPERANDS; i++) {
        if (!read_operand(inputs, i, wants_integers, &next))
            continue;
        if (held.kind)
            tape_put(TAPE_OPERAND, &held);
        held = next;
    }
    held.traits |= TAPE_IS_LAST_OPERAND;
    if (held.kind)
        tape_put(TAPE_OPERAND, &held);
}

CALLBACK_RETURNING_OBJECT(start_function, on_operands);
void *on_operands(void **context, const void *op)
{
    const char *name = torch.name(op);
    if (name && selection_wants_ops() && tape_rings_are_open())
        put_operands(name, record_function_inputs(op));
    *context = NULL;
    return context;
}

static struct callback callback_for(object_entry *start)
{
    return (struct callback){.start = start,
                             .sampling_probability = 1,
                             .scopes = {[SCOPE_OP] = true},
                             .needs_inputs = true};
}

static void switch_callback(bool on)
{
    (on ? torch.enable_callback : torch.disable_callback)(handle);
}

void operands_add_callback(void)
{
    handle = torch.add_callback(callback_for(ENTRY_OF(on_operands)));
    shape_sampling_set_switch(switch_callback);
}

/* Neither dimension of the first sample has a size of 1, so squeezing them changes nothing. */
static const int64_t probed_dimensions[] = {2, 1};
static bool reads_tensors;

static void learn_list(const struct value *list)
{
    struct inputs items = items_of(list);
    if (items.count == 2 && items.values[0].integer == probed_dimensions[0] &&
        items.values[1].integer == probed_dimensions[1]) {
        tags.list = list->tag;
        tags.integer = items.values[0].tag;
    }
}

CALLBACK_RETURNING_OBJECT(start_function, on_probe_start);
void *on_probe_start(void **context, const void *op)
{
    struct inputs inputs = record_function_inputs(op);
    const char *name = torch.name(op);
    *context = NULL;
    if (!name || inputs.count != 2 || !inputs.values || inputs.values[0].tag != TAG_TENSOR ||
        inputs.values[0].tensor != tensors_sample(0))
        return context;
    const struct value *second = &inputs.values[1];
    if (strcmp(name, "aten::is_same_size") == 0)
        reads_tensors = second->tag == TAG_TENSOR && second->tensor == tensors_sample(1);
    else if (strcmp(name, "aten::squeeze_") == 0)
        learn_list(second);
    else if (strcmp(name, "aten::requires_grad_") == 0)
        tags.boolean = second->tag;
    return context;
}

bool operands_calibrate(void *library)
{
    /* An at::Tensor is one pointer, and is passed by reference. */
    bool (*is_same_size)(const tensor **, const tensor **) = dlsym(library, IS_SAME_SIZE);
    void *(*squeeze)(const tensor **, const int64_t *, size_t) = dlsym(library, SQUEEZE);
    void *(*require_gradient)(const tensor **, bool) = dlsym(library, REQUIRE_GRADIENT);
    const tensor *first = tensors_sample(0), *second = tensors_sample(1);
    uint64_t probe = torch.add_callback(callback_for(ENTRY_OF(on_probe_start)));
    if (is_same_size)
        is_same_size(&first, &second);
    if (reads_tensors && squeeze && require_gradient) {
        squeeze(&first, probed_dimensions, 2);
        require_gradient(&first, false);
    }
    torch.remove_callback(probe);
    return reads_tensors;
}
