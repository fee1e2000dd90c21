#include "agent/jax/hlo.h"

#include "agent/wire.h"

#include <stdlib.h>

enum {
    LONGEST_CHAIN_OF_COPIES = 32
};

/* The numbers of fields, from XLA's hlo.proto and xla_data.proto. */
enum {
    MODULE_NAME = 1,
    MODULE_COMPUTATIONS = 3,
    MODULE_ID = 5,
    MODULE_ENTRY_COMPUTATION_ID = 6,
    MODULE_INPUT_OUTPUT_ALIAS = 8,
    MODULE_STACK_FRAME_INDEX = 17,
    MODULE_PAYLOADS = 22,

    COMPUTATION_INSTRUCTIONS = 2,
    COMPUTATION_ID = 5,
    COMPUTATION_ROOT_ID = 6,

    INSTRUCTION_NAME = 1,
    INSTRUCTION_OPCODE = 2,
    INSTRUCTION_SHAPE = 3,
    INSTRUCTION_METADATA = 7,
    INSTRUCTION_PARAMETER_NUMBER = 9,
    INSTRUCTION_TUPLE_INDEX = 13,
    INSTRUCTION_ID = 35,
    INSTRUCTION_OPERAND_IDS = 36,
    INSTRUCTION_CALLED_COMPUTATION_IDS = 38,
    INSTRUCTION_BACKEND_CONFIG = 43,
    INSTRUCTION_BACKEND_CONFIG_PAYLOAD = 99,

    PAYLOAD_VALUE = 1,
    PAYLOAD_ID = 2,

    METADATA_OP_NAME = 2,
    METADATA_SOURCE_FILE = 3,
    METADATA_SOURCE_LINE = 4,
    METADATA_STACK_FRAME_ID = 15,

    INDEX_FILE_NAMES = 1,
    INDEX_FUNCTION_NAMES = 2,
    INDEX_FILE_LOCATIONS = 3,
    INDEX_STACK_FRAMES = 4,

    LOCATION_FILE_NAME_ID = 1,
    LOCATION_FUNCTION_NAME_ID = 2,
    LOCATION_LINE = 3,
    LOCATION_COLUMN = 4,

    FRAME_FILE_LOCATION_ID = 1,
    FRAME_PARENT_FRAME_ID = 2,
};

static size_t count_of(struct string_view message, int field)
{
    size_t count = 0;
    for (struct string_view item; wire_next(&message, field, &item);)
        count++;
    return count;
}

/* A list for which there is no memory is empty. */
static struct hlo_list list_of(struct string_view message, int field)
{
    struct hlo_list list = {calloc(count_of(message, field) + 1, sizeof(*list.items)), 0};
    for (struct string_view item; list.items && wire_next(&message, field, &item);)
        list.items[list.count++] = item;
    return list;
}

static struct string_view item_at(struct hlo_list list, int64_t index)
{
    return (uint64_t)index < list.count ? list.items[index] : view_of("");
}

/* Instructions and computations both start with their ids. */
static int by_id(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static struct hlo_instruction read_instruction(struct string_view proto)
{
    struct hlo_instruction instruction = {
        .name = view_of(""), .opcode = view_of(""), .whole = proto};
    for (struct wire_field field; wire_take(&proto, &field);) {
        if (field.number == INSTRUCTION_ID)
            instruction.id = (int64_t)field.value;
        else if (!field.bytes.text)
            continue;
        else if (field.number == INSTRUCTION_NAME)
            instruction.name = field.bytes;
        else if (field.number == INSTRUCTION_OPCODE)
            instruction.opcode = field.bytes;
        else if (field.number == INSTRUCTION_SHAPE)
            instruction.shape = field.bytes;
        else if (field.number == INSTRUCTION_METADATA)
            instruction.metadata = field.bytes;
        else if (field.number == INSTRUCTION_OPERAND_IDS)
            instruction.operand_ids = field.bytes;
        else if (field.number == INSTRUCTION_CALLED_COMPUTATION_IDS)
            instruction.called_ids = field.bytes;
    }
    return instruction;
}

static bool read_computation(struct hlo_computation *computation, struct string_view proto)
{
    *computation = (struct hlo_computation){
        .id = wire_integer(proto, COMPUTATION_ID),
        .root_id = wire_integer(proto, COMPUTATION_ROOT_ID),
        .instructions =
            calloc(count_of(proto, COMPUTATION_INSTRUCTIONS) + 1, sizeof(struct hlo_instruction))};
    if (!computation->instructions)
        return false;
    for (struct string_view item; wire_next(&proto, COMPUTATION_INSTRUCTIONS, &item);)
        computation->instructions[computation->count++] = read_instruction(item);
    qsort(computation->instructions, computation->count, sizeof(struct hlo_instruction), by_id);
    return true;
}

static struct hlo_computation *find_computation(const struct hlo_module *module, int64_t id)
{
    return bsearch(&id, module->computations, module->count, sizeof(*module->computations), by_id);
}

/* The instructions of a loop's body, and the like, run one by one. */
static bool runs_its_callees(const struct hlo_instruction *instruction)
{
    struct string_view opcode = instruction->opcode;
    return view_is(opcode, "while") || view_is(opcode, "conditional") || view_is(opcode, "call") ||
           view_starts_with(opcode, "async-");
}

static void link_computation(struct hlo_module *module, struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->count; i++) {
        struct hlo_instruction *instruction = &computation->instructions[i];
        instruction->computation = computation;
        struct string_view called = instruction->called_ids;
        for (int64_t id; !runs_its_callees(instruction) && wire_take_packed(&called, &id);) {
            struct hlo_computation *callee = find_computation(module, id);
            if (callee)
                callee->is_fused = true;
        }
    }
}

bool hlo_read(struct hlo_module *module, struct string_view proto)
{
    struct string_view index = wire_first(proto, MODULE_STACK_FRAME_INDEX);
    *module = (struct hlo_module){
        .id = wire_integer(proto, MODULE_ID),
        .entry_id = wire_integer(proto, MODULE_ENTRY_COMPUTATION_ID),
        .name = wire_first(proto, MODULE_NAME),
        .aliases = wire_first(proto, MODULE_INPUT_OUTPUT_ALIAS),
        .computations =
            calloc(count_of(proto, MODULE_COMPUTATIONS) + 1, sizeof(struct hlo_computation)),
        .files = list_of(index, INDEX_FILE_NAMES),
        .functions = list_of(index, INDEX_FUNCTION_NAMES),
        .locations = list_of(index, INDEX_FILE_LOCATIONS),
        .frames = list_of(index, INDEX_STACK_FRAMES),
        .payloads = list_of(proto, MODULE_PAYLOADS),
    };
    if (!module->computations)
        return false;
    for (struct string_view item; wire_next(&proto, MODULE_COMPUTATIONS, &item);) {
        if (!read_computation(&module->computations[module->count++], item))
            return false;
    }
    qsort(module->computations, module->count, sizeof(*module->computations), by_id);
    for (size_t i = 0; i < module->count; i++)
        link_computation(module, &module->computations[i]);
    return find_computation(module, module->entry_id);
}

void hlo_free(struct hlo_module *module)
{
    for (size_t i = 0; i < module->count; i++)
        free(module->computations[i].instructions);
    free(module->computations);
    free(module->files.items);
    free(module->functions.items);
    free(module->locations.items);
    free(module->frames.items);
    free(module->payloads.items);
}

const struct hlo_computation *hlo_computation(const struct hlo_module *module, int64_t id)
{
    return find_computation(module, id);
}

const struct hlo_instruction *hlo_instruction(const struct hlo_computation *computation, int64_t id)
{
    return bsearch(&id, computation->instructions, computation->count,
                   sizeof(*computation->instructions), by_id);
}

const struct hlo_instruction *hlo_operand(const struct hlo_instruction *instruction, int index)
{
    struct string_view ids = instruction->operand_ids;
    for (int64_t id; wire_take_packed(&ids, &id);) {
        if (!index--)
            return hlo_instruction(instruction->computation, id);
    }
    return NULL;
}

static const struct hlo_computation *first_callee(const struct hlo_module *module,
                                                  const struct hlo_instruction *instruction)
{
    struct string_view called = instruction->called_ids;
    int64_t id;
    return wire_take_packed(&called, &id) ? find_computation(module, id) : NULL;
}

static const struct hlo_instruction *root_of(const struct hlo_computation *computation)
{
    return computation ? hlo_instruction(computation, computation->root_id) : NULL;
}

const struct hlo_computation *hlo_body(const struct hlo_module *module,
                                       const struct hlo_instruction *instruction)
{
    bool has_body =
        view_is(instruction->opcode, "fusion") || view_is(instruction->opcode, "async-start");
    return has_body ? first_callee(module, instruction) : NULL;
}

int64_t hlo_parameter_number(const struct hlo_instruction *instruction)
{
    return view_is(instruction->opcode, "parameter")
               ? wire_integer(instruction->whole, INSTRUCTION_PARAMETER_NUMBER)
               : -1;
}

static bool passes_on(struct string_view opcode)
{
    return view_is(opcode, "copy") || view_is(opcode, "bitcast") || view_is(opcode, "reshape");
}

/* Follows a value back to where it comes from. */
struct value_search {
    int steps_left;
    int depth, elements[LONGEST_CHAIN_OF_COPIES]; /* of nested tuples, the outermost last */
};

/* The parameter of its own computation that a value is, or -1. */
static int64_t parameter_behind(const struct hlo_module *module,
                                const struct hlo_instruction *value, struct value_search *search)
{
    while (value && hlo_parameter_number(value) < 0 && --search->steps_left > 0) {
        int operand = 0;
        if (view_is(value->opcode, "tuple") && search->depth)
            operand = search->elements[--search->depth];
        else if (view_is(value->opcode, "get-tuple-element"))
            search->elements[search->depth++] =
                (int)wire_integer(value->whole, INSTRUCTION_TUPLE_INDEX);
        else if (view_is(value->opcode, "fusion") || view_is(value->opcode, "call"))
            operand = (int)parameter_behind(module, root_of(first_callee(module, value)), search);
        else if (!passes_on(value->opcode))
            return -1;
        value = operand < 0 ? NULL : hlo_operand(value, operand);
    }
    return value ? hlo_parameter_number(value) : -1;
}

bool hlo_output_is_argument(const struct hlo_module *module, int output)
{
    struct value_search search = {LONGEST_CHAIN_OF_COPIES, 1, {output}};
    return parameter_behind(module, root_of(find_computation(module, module->entry_id)), &search) >=
           0;
}

struct string_view hlo_op_name(const struct hlo_instruction *instruction)
{
    return wire_first(instruction->metadata, METADATA_OP_NAME);
}

struct string_view hlo_backend_config(const struct hlo_module *module,
                                      const struct hlo_instruction *instruction)
{
    struct string_view payload = wire_first(instruction->whole, INSTRUCTION_BACKEND_CONFIG_PAYLOAD);
    if (!payload.length)
        return wire_first(instruction->whole, INSTRUCTION_BACKEND_CONFIG);
    struct string_view own = wire_first(payload, PAYLOAD_VALUE);
    return own.length ? own : item_at(module->payloads, wire_integer(payload, PAYLOAD_ID));
}

/* The index counts from 1. */
struct hlo_frame hlo_frame(const struct hlo_module *module, int64_t id)
{
    struct string_view frame = item_at(module->frames, id - 1);
    struct string_view location = item_at(
        module->locations, (int32_t)wire_integer(frame, FRAME_FILE_LOCATION_ID) - INT64_C(1));
    return (struct hlo_frame){
        item_at(module->files, (int32_t)wire_integer(location, LOCATION_FILE_NAME_ID) - INT64_C(1)),
        item_at(module->functions,
                (int32_t)wire_integer(location, LOCATION_FUNCTION_NAME_ID) - INT64_C(1)),
        (int32_t)wire_integer(location, LOCATION_LINE),
        (int32_t)wire_integer(location, LOCATION_COLUMN),
        (int32_t)wire_integer(frame, FRAME_PARENT_FRAME_ID)};
}

struct hlo_frame hlo_source(const struct hlo_module *module,
                            const struct hlo_instruction *instruction)
{
    struct string_view metadata = instruction->metadata;
    struct hlo_frame frame =
        hlo_frame(module, (int32_t)wire_integer(metadata, METADATA_STACK_FRAME_ID));
    if (frame.line > 0)
        return frame;
    return (struct hlo_frame){wire_first(metadata, METADATA_SOURCE_FILE), view_of(""),
                              .line = (int32_t)wire_integer(metadata, METADATA_SOURCE_LINE)};
}
