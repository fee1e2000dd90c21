#include "agent/jax/executables.h"

#include "agent/jax/handles.h"
#include "agent/jax/op_paths.h"
#include "agent/jax/programs.h"
#include "agent/settings.h"
#include "agent/wire.h"
#include "tape/names.h"
#include "tape/warnings.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A copy of the program has its constants, which can be a model's weights. */
    LARGEST_PROGRAM_BYTES = 256 << 20,
    TEMP_SIZE_IN_BYTES = 4, /* a word in the answer of PJRT_Executable_GetCompiledMemoryStats */
};

/* The numbers of fields, from XLA's xla.proto and hlo.proto. */
enum {
    WITH_CONFIG_HLO_MODULE = 1,
    ALIASES_ENTRIES = 1,
    ALIAS_OUTPUT_SHAPE_INDEX = 1,
    ALIAS_PARAMETER_NUMBER = 2,
};

static struct handles known = {.bits = 16};

/* PJRT_Program, with room for members that later versions add. */
struct program_text {
    struct pjrt_header header;
    char *code;
    size_t size;
    const char *format;
    size_t format_length, spare[16];
};

static bool fetch(const pjrt_executable *plain, struct program_text *text)
{
    struct pjrt_question question = {{sizeof(question), NULL}, plain, {{.pointer = text}}};
    pjrt_error *error = pjrt_call(PJRT_EXECUTABLE_OPTIMIZED_PROGRAM, &question);
    pjrt_destroy_error(error);
    return !error;
}

/* Returns an HloModuleProto, which lies in `text`. The caller frees its `code`. */
static struct string_view read_program(const pjrt_executable *plain, struct program_text *text)
{
    *text = (struct program_text){.header.size = sizeof(*text)};
    /* The first call gives only the size. */
    if (pjrt_get(PJRT_EXECUTABLE_SIZE_OF_GENERATED_CODE_IN_BYTES, plain).integer >
            LARGEST_PROGRAM_BYTES ||
        !fetch(plain, text))
        return view_of("");
    text->code = malloc(text->size + 1);
    if (!text->code || !fetch(plain, text))
        return view_of("");
    struct string_view code = {text->size, text->code};
    struct string_view format = {text->format_length, text->format};
    if (view_is(format, "hlo_with_config"))
        return wire_first(code, WITH_CONFIG_HLO_MODULE);
    return view_is(format, "hlo") ? code : view_of("");
}

static bool read_outputs(struct executable *executable, const pjrt_executable *plain)
{
    struct pjrt_question elements, shapes, memories;
    if (!pjrt_ask(PJRT_EXECUTABLE_OUTPUT_ELEMENT_TYPES, plain, &elements) ||
        !pjrt_ask(PJRT_EXECUTABLE_OUTPUT_DIMENSIONS, plain, &shapes) ||
        elements.answer[1].count != shapes.answer[0].count)
        return false;
    size_t count = executable->output_count = shapes.answer[0].count;
    executable->outputs = calloc(count + 1, sizeof(*executable->outputs));
    pjrt_ask(PJRT_EXECUTABLE_OUTPUT_MEMORY_KINDS, plain, &memories);
    const int *element = elements.answer[0].pointer;
    const int64_t *sizes = shapes.answer[1].pointer;
    const size_t *ranks = shapes.answer[2].pointer, *kind_lengths = memories.answer[2].pointer;
    const char *const *kinds = memories.answer[1].pointer;
    for (size_t i = 0; executable->outputs && i < count; sizes += ranks[i++]) {
        bool is_on_gpu = i >= memories.answer[0].count ||
                         view_is((struct string_view){kind_lengths[i], kinds[i]}, "device");
        executable->outputs[i] = (struct executable_output){
            array_type_of_pjrt(element[i], sizes, ranks[i]), is_on_gpu, .donor = -1};
    }
    return executable->outputs;
}

static void read_arguments(struct executable *executable, const struct hlo_module *module)
{
    const struct hlo_computation *entry = hlo_computation(module, module->entry_id);
    size_t count = 0;
    for (size_t i = 0; i < entry->count; i++)
        count += view_is(entry->instructions[i].opcode, "parameter");
    executable->arguments = calloc(count + 1, sizeof(*executable->arguments));
    executable->argument_count = executable->arguments ? count : 0;
    for (size_t i = 0; i < executable->argument_count; i++)
        executable->arguments[i].type = array_type_of_hlo(view_of(""));
    for (size_t i = 0; i < entry->count; i++) {
        const struct hlo_instruction *instruction = &entry->instructions[i];
        uint64_t number = hlo_parameter_number(instruction);
        if (number >= executable->argument_count)
            continue;
        struct op_path holder =
            op_path_of_argument(op_path_function(module->name), hlo_op_name(instruction));
        executable->arguments[number] = (struct executable_argument){
            array_type_of_hlo(instruction->shape),
            executable->is_eager ? 0 : tape_intern_string(holder.text)};
    }
}

static void read_donors(struct executable *executable, struct string_view aliases)
{
    for (struct string_view alias; wire_next(&aliases, ALIASES_ENTRIES, &alias);) {
        struct string_view index = wire_first(alias, ALIAS_OUTPUT_SHAPE_INDEX);
        int64_t output = 0;
        wire_take_packed(&index, &output);
        if ((uint64_t)output < executable->output_count)
            executable->outputs[output].donor = wire_integer(alias, ALIAS_PARAMETER_NUMBER);
    }
}

/* 0 if XLA cannot say. */
static int64_t analysed_flops(const pjrt_executable *plain)
{
    struct pjrt_question costs;
    pjrt_ask(PJRT_EXECUTABLE_GET_COST_ANALYSIS, plain, &costs);
    const struct pjrt_named_value *flops =
        pjrt_find_value(costs.answer[1].pointer, costs.answer[0].count, "flops");
    return flops && flops->type == PJRT_FLOAT_VALUE && flops->real > 0 && flops->real < 0x1p60F
               ? (int64_t)flops->real
               : 0;
}

static void match_state(struct executable *executable)
{
    for (size_t i = 0; i < executable->argument_count; i++) {
        const struct array_type *type = &executable->arguments[i].type;
        if (!array_type_is_like_weights(type))
            continue;
        for (size_t j = 0; j < executable->output_count; j++) {
            struct executable_output *output = &executable->outputs[j];
            if (!output->is_state && array_types_are_equal(type, &output->type)) {
                output->is_state = true;
                break;
            }
        }
    }
}

/* Training gives a new array, or a gradient, for most of the matrices that it takes. Decoding does
 * so only for its cache, and an evaluation under Flax's nnx.jit gives them back as they are. */
static bool renews_most_matrices(const struct executable *executable,
                                 const struct hlo_module *module)
{
    size_t matrices = 0, renewed = 0;
    for (size_t i = 0; i < executable->argument_count; i++)
        matrices += array_type_is_like_weights(&executable->arguments[i].type);
    for (size_t i = 0; i < executable->output_count; i++)
        renewed += executable->outputs[i].is_state && !hlo_output_is_argument(module, (int)i);
    return renewed >= 2 && 2 * renewed >= matrices;
}

static void read_module(struct executable *executable, const pjrt_executable *plain,
                        const struct hlo_module *module)
{
    struct program_traits traits = programs_add(module, !settings_leave_out(TAPE_WITHOUT_OPS));
    executable->is_eager = traits.is_eager;
    executable->names_its_ops = traits.is_kept;
    read_arguments(executable, module);
    match_state(executable);
    bool trains = traits.has_gradients || (traits.may_hide_gradients && traits.multiplies &&
                                           renews_most_matrices(executable, module));
    executable->call_kind = trains              ? TAPE_SPAN_TRAINING_CALL
                            : traits.multiplies ? TAPE_SPAN_GRAPH_CALL
                                                : TAPE_SPAN_HELPER_CALL;
    read_donors(executable, module->aliases);
    executable->flops = traits.product_flops;
    if (traits.is_eager || settings_leave_out(TAPE_WITHOUT_FLOPS))
        return;
    /* XLA counts no library's calls, but a later release may. So a total that could is trusted. */
    int64_t rest = analysed_flops(plain) - traits.product_flops;
    executable->other_flops = rest >= 0 ? rest : MAX(rest + traits.library_flops, 0);
    executable->flops += executable->other_flops;
}

static void name_nodes(struct executable *executable, struct string_view function)
{
    executable->function = tape_intern(function.text, function.length);
    if (executable->is_eager) {
        executable->outputs_path = executable->temporaries_path = programs_eager_path(function);
        return;
    }
    executable->outputs_path =
        tape_intern_string(op_path_joining(function, view_of(TAPE_XLA_OUTPUTS)).text);
    executable->temporaries_path =
        tape_intern_string(op_path_joining(function, view_of(TAPE_XLA_TEMPORARIES)).text);
}

static bool read_executable(struct executable *executable, const pjrt_loaded *loaded,
                            const pjrt_executable *plain)
{
    struct pjrt_question devices, sizes;
    if (!pjrt_ask(PJRT_LOADED_EXECUTABLE_ADDRESSABLE_DEVICES, loaded, &devices) ||
        !read_outputs(executable, plain))
        return false;
    executable->devices = devices.answer[0].pointer;
    executable->device_count = devices.answer[1].count;
    pjrt_ask(PJRT_EXECUTABLE_GET_COMPILED_MEMORY_STATS, plain, &sizes);
    executable->temporary_bytes = sizes.answer[TEMP_SIZE_IN_BYTES].integer;
    executable->call_kind = TAPE_SPAN_GRAPH_CALL;

    struct program_text text;
    struct hlo_module module;
    if (hlo_read(&module, read_program(plain, &text)))
        read_module(executable, plain, &module);
    else
        tape_count_loss("unread_programs", 1);
    hlo_free(&module);
    free(text.code);
    name_nodes(executable, op_path_function(pjrt_get_text(PJRT_EXECUTABLE_NAME, plain)));
    return true;
}

static void discard(struct executable *executable)
{
    if (!executable)
        return;
    free(executable->arguments);
    free(executable->outputs);
    free(executable);
}

struct executable *executables_find(const pjrt_loaded *loaded)
{
    struct executable *executable = (void *)(uintptr_t)handles_get(&known, (uintptr_t)loaded);
    if (executable)
        return executable;
    executable = calloc(1, sizeof(*executable));
    const pjrt_executable *plain = pjrt_get(PJRT_LOADED_EXECUTABLE_GET_EXECUTABLE, loaded).pointer;
    bool is_known = executable && plain && read_executable(executable, loaded, plain) &&
                    handles_put(&known, (uintptr_t)loaded, (uintptr_t)executable);
    if (plain)
        pjrt_get(PJRT_EXECUTABLE_DESTROY, plain);
    if (is_known)
        return executable;
    tape_count_loss("unread_programs", 1);
    discard(executable);
    return NULL;
}

void executables_forget(const pjrt_loaded *loaded)
{
    discard((void *)(uintptr_t)handles_take(&known, (uintptr_t)loaded));
}
