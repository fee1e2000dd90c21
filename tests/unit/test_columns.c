/* One list of columns gives the same row in every form. */
#include "cli/format/columns.h"
#include "tests/unit/unit.h"

struct use {
    int64_t part, whole;
};

struct row {
    int64_t ns, *shape;
    const char **stack;
    bool is_late;
    const struct use *use;
};

static const struct column use_columns[] = {{"share", "use", SHARE(use, part, whole)}, {0}};

static const struct column columns[] = {
    {"ns", "time", UNIT_TIME, MEMBER(row, ns)},
    {"shape", "shape", UNIT_COUNT, MEMBER(row, shape), .separator = "x"},
    {"stack", "stack", UNIT_TEXT, MEMBER(row, stack), .separator = " > "},
    {"late", NULL, UNIT_FLAG, MEMBER(row, is_late), .data = ONLY_IN_JSON},
    {"use", NULL, GROUP(row, use, use_columns), .is_pointer = true},
    {0},
};

static void expect(const struct row *row, const char *expected)
{
    char *text;
    size_t size;
    struct csv csv = {.out = open_memstream(&text, &size)};
    columns_print_lines(csv.out, columns, row);
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    columns_csv(&csv, columns, row);
    csv_end_row(&csv);
    char *json = json_to_line(columns_json(cJSON_CreateObject(), columns, row));
    fputs(json, csv.out);
    fclose(csv.out);
    assert_string_equal(text, expected);
    free(json);
    free(text);
}

static void arrays_and_groups_reach_every_form(void **state)
{
    (void)state;
    struct row row = {1500000, .is_late = true, .use = &(struct use){1, 4}};
    arrput(row.shape, 2);
    arrput(row.shape, 3);
    arrput(row.stack, "a.py:1");
    arrput(row.stack, "b.py:2");
    expect(&row, "time: 1.50 ms\nshape: 2x3\nstack: a.py:1 > b.py:2\nuse: 25.0%\n"
                 "ns,shape,stack,use_share\r\n1500000,2x3,a.py:1 > b.py:2,0.250000\r\n"
                 "{\"ns\":1500000,\"shape\":[2,3],\"stack\":[\"a.py:1\",\"b.py:2\"],"
                 "\"late\":true,\"use\":{\"share\":0.25}}");
    arrfree(row.shape);
    arrfree(row.stack);
}

static void unknown_figures_are_left_out_empty_or_null(void **state)
{
    (void)state;
    expect(&(struct row){.ns = -1},
           "ns,shape,stack,use_share\r\n,,,\r\n"
           "{\"ns\":null,\"shape\":null,\"stack\":null,\"late\":false,\"use\":null}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_and_groups_reach_every_form),
        cmocka_unit_test(unknown_figures_are_left_out_empty_or_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
