/* The parts of the JAX adapter that need no JAX. The names have the forms of 0.6 and 0.12. */
#include "agent/jax/handles.h"
#include "agent/jax/hlo_costs.h"
#include "agent/jax/op_paths.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static void check_op(const char *op_name, const char *scope, const char *type)
{
    struct string_view name = view_of(op_name);
    assert_string_equal(op_path_of(view_of("step"), op_path_pass(name), name).text, scope);
    assert_true(view_is(op_path_type(name), type));
}

TEST(transformations_leave_scopes)
{
    check_op("jit(step)/jvp(block0)/mlp/tanh", "step/block0/mlp", "tanh");
    check_op("jit(step)/jit(main)/transpose(jvp(a/b))/jit(relu)/max", "step/gradients/a/b/relu",
             "max");
    check_op("jit(step)/vmap(jvp())/reduce_sum[axes=(0,)]", "step", "reduce_sum");
    check_op("jit(step)/transpose(jvp(block))/jvp(block)/checkpoint/rematted_computation/mul",
             "step/recomputed/block", "mul");
    check_op("jit(step)/jvp(layer (first))/bqd,bkd->bqk/add", "step/layer (first)/bqd,bkd->bqk",
             "add");
    check_op("jit(step)/a/mul;jit(step)/b/add", "step/a", "mul");
    check_op("jit(step)/head/(jvp(a)/reduce_sum:jvp()/reduce_sum)", "step/head", "");
    check_op("jit(step)/jvp(layer0)", "step", "");
    check_op("copy", "step", "copy");
    check_op("", "step", "");
}

TEST(arguments_keep_two_parts)
{
    struct string_view step = view_of("step");
    assert_string_equal(op_path_of_argument(step, view_of("state.params['a']['b']")).text,
                        "step/arguments/state/params");
    assert_string_equal(op_path_of_argument(step, view_of("opt_state[0].mu")).text,
                        "step/arguments/opt_state/0");
    assert_string_equal(op_path_of_argument(step, view_of("")).text, "step/arguments");
}

TEST(handles_come_and_go_for_ever)
{
    enum {
        LIVE = 300
    };
    static struct handles table = {.bits = 10};
    for (uintptr_t i = 1; i < 100000; i++) {
        assert_true(handles_put(&table, 48 * i, i));
        if (i > LIVE)
            assert_int_equal(handles_take(&table, 48 * (i - LIVE)), i - LIVE);
        assert_int_equal(handles_get(&table, 48 * (i - LIVE)), 0);
        assert_int_equal(handles_get(&table, 48 * i), i);
    }
    assert_false(handles_put(&table, 0, 1));
}

struct message {
    char bytes[1024];
    size_t length;
};

static void put_varint(struct message *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        out->bytes[out->length++] = (char)(value | 0x80);
    out->bytes[out->length++] = (char)value;
}

static void put_integer(struct message *out, uint64_t field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_bytes(struct message *out, uint64_t field, const char *bytes, size_t length)
{
    put_varint(out, field << 3 | 2);
    put_varint(out, length);
    memcpy(out->bytes + out->length, bytes, length);
    out->length += length;
}

/* Of a bfloat16 matrix. Each operand's id, and each size, is one byte of its text. */
static struct message instruction(int id, const char *opcode, const char *sizes,
                                  const char *operands)
{
    struct message out = {.length = 0}, shape = {.length = 0};
    put_integer(&shape, 2, 16);
    put_bytes(&shape, 3, sizes, strlen(sizes));
    put_bytes(&out, 2, opcode, strlen(opcode));
    put_bytes(&out, 3, shape.bytes, shape.length);
    put_integer(&out, 35, id);
    put_bytes(&out, 36, operands, strlen(operands));
    return out;
}

static void put_computation(struct message *module, int id, const struct message parts[3])
{
    struct message computation = {.length = 0};
    for (int i = 0; i < 3; i++)
        put_bytes(&computation, 2, parts[i].bytes, parts[i].length);
    put_integer(&computation, 5, id);
    put_integer(&computation, 6, 3);
    put_bytes(module, 3, computation.bytes, computation.length);
}

/* A fusion of the product of a 3 x 5 and a 5 x 7 matrix. */
static struct message fused_product(void)
{
    struct message module = {.length = 0};
    struct message parts[] = {instruction(1, "parameter", "\3\5", ""),
                              instruction(2, "parameter", "\5\7", ""),
                              instruction(3, "dot", "\3\7", "\1\2")};
    put_bytes(&parts[2], 30, "\x0a\1\1", 3);
    put_computation(&module, 1, parts);
    parts[2] = instruction(3, "fusion", "\3\7", "\1\2");
    put_bytes(&parts[2], 38, "\1", 1);
    put_computation(&module, 2, parts);
    put_integer(&module, 6, 2);
    return module;
}

TEST(a_fusion_costs_its_product)
{
    struct message proto = fused_product();
    struct hlo_module module;
    assert_true(hlo_read(&module, (struct string_view){proto.length, proto.bytes}));
    struct hlo_cost cost = hlo_cost_of(&module, hlo_instruction(hlo_computation(&module, 2), 3));
    assert_int_equal(cost.flops, 2 * 3 * 5 * 7);
    assert_int_equal(cost.bytes, 2 * (3 * 5 + 5 * 7 + 3 * 7));
    assert_string_equal(array_type_text(&cost.factors[1]).text, "bfloat16[5, 7]");
    assert_true(hlo_computation(&module, 1)->is_fused);
    hlo_free(&module);
}

TEST(an_output_may_be_a_copy_of_an_argument)
{
    const char *const opcodes[] = {"copy", "negate"};
    for (int i = 0; i < 2; i++) {
        struct message proto = {.length = 0};
        put_computation(&proto, 1,
                        (struct message[]){instruction(1, "parameter", "\3\5", ""),
                                           instruction(2, opcodes[i], "\3\5", "\1"),
                                           instruction(3, "tuple", "", "\2\3")});
        put_integer(&proto, 6, 1);
        struct hlo_module module;
        assert_true(hlo_read(&module, (struct string_view){proto.length, proto.bytes}));
        assert_int_equal(hlo_output_is_argument(&module, 0), i == 0);
        assert_false(hlo_output_is_argument(&module, 1));
        assert_false(hlo_output_is_argument(&module, 2));
        hlo_free(&module);
    }
}

/* Each copy ends where its memory does, so that a sanitizer sees a read past it. */
TEST(damaged_programs_are_read_within_bounds)
{
    const struct message whole = fused_product();
    unsigned seed = 1;
    int read = 0;
    for (int trial = 0; trial < 20000; trial++) {
        size_t length = trial % 4 ? whole.length : 1 + rand_r(&seed) % whole.length;
        char *bytes = memcpy(malloc(length), whole.bytes, length);
        for (int i = 0; i < 1 + trial % 3; i++)
            bytes[rand_r(&seed) % length] = (char)(rand_r(&seed) % (trial % 2 ? 256 : 8));
        struct hlo_module module;
        bool is_read = hlo_read(&module, (struct string_view){length, bytes});
        for (size_t i = 0; is_read && i < module.count; i++) {
            for (size_t j = 0; j < module.computations[i].count; j++) {
                const struct hlo_instruction *each = &module.computations[i].instructions[j];
                assert_in_range(hlo_cost_of(&module, each).flops, 0, INT64_C(1) << 57);
                assert_in_range(hlo_source(&module, each).file.length, 0, length);
            }
        }
        read += is_read && !hlo_output_is_argument(&module, 0);
        hlo_free(&module);
        free(bytes);
    }
    assert_in_range(read, 1000, 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transformations_leave_scopes),
        cmocka_unit_test(arguments_keep_two_parts),
        cmocka_unit_test(handles_come_and_go_for_ever),
        cmocka_unit_test(a_fusion_costs_its_product),
        cmocka_unit_test(an_output_may_be_a_copy_of_an_argument),
        cmocka_unit_test(damaged_programs_are_read_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
