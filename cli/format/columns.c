#include "cli/format/columns.h"

#include "cli/format/rates.h"

#define BILLION 1000000000

enum form {
    TABLE,
    CSV,
    JSON,
    SERIES,
};

/* A cell is one column's value in one row. */
struct cell {
    const struct column *column;
    const char *row;
    bool is_known;
    int64_t number, whole;
    const char *pointer; /* This is the text, the array or the group's struct. */
};

static struct cell cell_of(const struct column *column, const void *row)
{
    struct cell cell = {column, .row = row};
    if (!row)
        return cell;
    const char *member = cell.row + column->member;
    bool is_text = (column->unit == UNIT_TEXT || column->unit == UNIT_SOURCE) && !column->separator;
    if (column->unit == UNIT_GROUP || is_text || column->separator) {
        cell.pointer = member;
        if (column->unit == UNIT_GROUP ? column->is_pointer : column->size != sizeof(struct label))
            memcpy((void *)&cell.pointer, member, sizeof(cell.pointer));
        cell.is_known = cell.pointer && (!is_text || *cell.pointer || column->is_always_known);
        return cell;
    }
    if (column->size == sizeof(bool))
        cell.number = *(const bool *)member;
    else
        memcpy(&cell.number, member, sizeof(cell.number));
    cell.is_known = cell.number >= 0 || column->is_always_known || column->unit == UNIT_DEVICE ||
                    (column->is_change && cell.number != INT64_MIN);
    cell.whole = BILLION;
    if (column->unit == UNIT_SHARE) {
        memcpy(&cell.whole, cell.row + column->whole, sizeof(cell.whole));
        cell.is_known &= cell.whole > 0;
    }
    return cell;
}

/* Numbers and strings both take eight bytes in an array. */
static struct cell element_of(struct cell array, int64_t index)
{
    struct column plain = {.unit = array.column->unit, .is_always_known = true};
    struct cell element = cell_of(&plain, array.pointer + index * sizeof(int64_t));
    element.column = array.column;
    return element;
}

static bool is_column(const struct column *column)
{
    return column && (column->key || column->heading || column->unit == UNIT_GROUP);
}

static bool is_in(const struct column *column, enum form form)
{
    bool is_group = column->unit == UNIT_GROUP;
    if (form == TABLE)
        return column->heading || is_group;
    return (column->key || is_group) &&
           (column->data == IN_JSON_AND_CSV || (column->data == ONLY_IN_CSV && form == CSV) ||
            (column->data == ONLY_IN_JSON && form == JSON));
}

/* Visits the cells that a form has, in order, and those of groups among them. */
static void visit_cells(const struct column *columns, const void *row, enum form form,
                        void (*visit)(void *target, struct cell cell), void *target)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in(column, form) && column->unit == UNIT_GROUP)
            visit_cells(column->group, cell_of(column, row).pointer, form, visit, target);
        else if (is_in(column, form))
            visit(target, cell_of(column, row));
    }
}

static const void *row_at(struct rows rows, int64_t index)
{
    return (const char *)rows.first + index * rows.size;
}

static struct short_text number_text(struct cell cell)
{
    switch (cell.column->unit) {
    case UNIT_TIME:
        return text_time(cell.number);
    case UNIT_BYTES:
        return text_bytes(cell.number);
    case UNIT_FLOPS:
        return text_flops(cell.number);
    case UNIT_FLOP_RATE:
        return text_flop_rate(cell.number);
    case UNIT_FRACTION:
    case UNIT_SHARE:
        return text_percent(cell.number, cell.whole);
    case UNIT_GPU:
    case UNIT_DEVICE:
        return text_device(cell.number);
    default:
        return text_count(cell.number);
    }
}

/* The caller frees the text that this and table_text() return. */
static char *joined_text(struct cell array)
{
    char *text = must_format("%s", "");
    for (int64_t i = 0; i < arrlen(array.pointer); i++) {
        struct cell element = element_of(array, i);
        must_append(&text, "%s%s", i ? array.column->separator : "",
                    element.pointer ? element.pointer : number_text(element).text);
    }
    return text;
}

static char *table_text(struct cell cell)
{
    const struct column *column = cell.column;
    if (column->text && cell.row)
        return must_format("%s", column->text(cell.row).text);
    const char *unknown = column->unit == UNIT_TEXT ? "" : "-";
    if (!cell.is_known)
        return must_format("%s", column->unknown ?: unknown);
    if (column->separator)
        return joined_text(cell);
    return must_format("%s%s%s", column->prefix ? column->prefix(cell.row) : "",
                       column->is_change && cell.number > 0 ? "+" : "",
                       cell.pointer ? cell.pointer : number_text(cell).text);
}

static void add_heading(void *table, struct cell cell)
{
    (cell.column->is_optional ? table_add_optional : table_add)(table, cell.column->heading);
}

void columns_add_heading_cells(struct table *table, const struct column *columns)
{
    visit_cells(columns, NULL, TABLE, add_heading, table);
}

void columns_add_headings(struct table *table, const struct column *columns)
{
    table_start_row(table);
    columns_add_heading_cells(table, columns);
}

static void add_cell(void *table, struct cell cell)
{
    table_take(table, table_text(cell));
}

void columns_add_cells(struct table *table, const struct column *columns, const void *row)
{
    visit_cells(columns, row, TABLE, add_cell, table);
}

void columns_add_row(struct table *table, const struct column *columns, const void *row)
{
    table_start_row(table);
    columns_add_cells(table, columns, row);
}

void columns_print_table(FILE *out, const struct column *columns, struct rows rows)
{
    struct table table = {.ends_with_name = true, .has_paths = true};
    columns_add_headings(&table, columns);
    for (int64_t i = 0; i < rows.count; i++)
        columns_add_row(&table, columns, row_at(rows, i));
    table_print(&table, out);
}

bool columns_number(const struct column *column, const void *row, double *number)
{
    struct cell cell = cell_of(column, row);
    bool is_scaled =
        column->unit == UNIT_TIME || column->unit == UNIT_FRACTION || column->unit == UNIT_SHARE;
    *number = (double)cell.number / (is_scaled && cell.is_known ? (double)cell.whole : 1);
    return cell.is_known;
}

static void print_line(void *out, struct cell cell)
{
    char *text = table_text(cell);
    if (cell.is_known)
        text_line(out, "%s: %s", cell.column->heading, text);
    free(text);
}

void columns_print_lines(FILE *out, const struct column *columns, const void *row)
{
    visit_cells(columns, row, TABLE, print_line, out);
}

void columns_csv_heading(struct csv *csv, const char *prefix, const struct column *columns)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in(column, CSV) && column->unit == UNIT_GROUP)
            columns_csv_heading(
                csv, column->key ? text_label("%s%s_", prefix, column->key).text : prefix,
                column->group);
        else if (is_in(column, CSV))
            csv_text(csv, text_label("%s%s", prefix, column->key).text);
    }
}

static void add_field(void *csv, struct cell cell)
{
    enum unit unit = cell.column->unit;
    char *joined = cell.column->separator ? joined_text(cell) : NULL;
    if (!cell.is_known)
        csv_field(csv, "");
    else if (unit == UNIT_SOURCE)
        csv_source(csv, cell.pointer);
    else if (joined || unit == UNIT_TEXT)
        csv_text(csv, joined ?: cell.pointer);
    else if (unit == UNIT_GPU || unit == UNIT_DEVICE)
        csv_field(csv, text_device(cell.number).text);
    else if (unit == UNIT_FLAG)
        csv_field(csv, cell.number ? "true" : "false");
    else if (unit == UNIT_SHARE || unit == UNIT_FRACTION)
        csv_text(csv, text_label("%.6f", (double)cell.number / (double)cell.whole).text);
    else
        csv_integer(csv, cell.number);
    free(joined);
}

void columns_csv(struct csv *csv, const struct column *columns, const void *row)
{
    visit_cells(columns, row, CSV, add_field, csv);
}

static cJSON *value_json(struct cell cell)
{
    switch (cell.column->unit) {
    case UNIT_TEXT:
        return cJSON_CreateString(cell.pointer);
    case UNIT_FLAG:
        return cJSON_CreateBool(cell.number != 0);
    case UNIT_FRACTION:
    case UNIT_SHARE:
        return cJSON_CreateNumber((double)cell.number / (double)cell.whole);
    case UNIT_GROUP:
        return columns_json(cJSON_CreateObject(), cell.column->group, cell.pointer);
    default:
        return json_integer(cell.number);
    }
}

static cJSON *cell_json(struct cell cell)
{
    if (!cell.is_known)
        return cJSON_CreateNull();
    if (!cell.column->separator)
        return value_json(cell);
    cJSON *array = cJSON_CreateArray();
    for (int64_t i = 0; i < arrlen(cell.pointer); i++)
        cJSON_AddItemToArray(array, value_json(element_of(cell, i)));
    return array;
}

cJSON *columns_json(cJSON *object, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in(column, JSON) && column->unit == UNIT_SOURCE)
            json_add_source(object, cell_of(column, row).pointer ?: "");
        else if (is_in(column, JSON) && column->key)
            cJSON_AddItemToObject(object, column->key, cell_json(cell_of(column, row)));
        else if (is_in(column, JSON))
            columns_json(object, column->group, cell_of(column, row).pointer);
    }
    return object;
}

void columns_json_list(cJSON *object, const char *key, const struct column *columns,
                       struct rows rows)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    for (int64_t i = 0; i < rows.count; i++)
        columns_json(json_append_object(list), columns, row_at(rows, i));
}

struct series {
    cJSON *object;
    struct rows rows;
};

/* `first` is the column's cell in the first row. Each later row's is `rows.size` bytes further. */
static void add_series(void *target, struct cell first)
{
    const struct series *series = target;
    struct numbers values = {0};
    for (int64_t i = 0; i < series->rows.count; i++)
        numbers_add(&values, cell_of(first.column, first.row + i * series->rows.size).number);
    cJSON_AddItemToObject(series->object, first.column->key, numbers_take(&values));
}

void columns_json_series(cJSON *object, const struct column *columns, struct rows rows)
{
    visit_cells(columns, rows.first, SERIES, add_series, &(struct series){object, rows});
}
