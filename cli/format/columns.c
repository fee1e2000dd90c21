#include "cli/format/columns.h"

#include "profile/base/containers.h"

struct cell {
    bool is_known;
    int64_t number, whole;
    const char *text;
};

static struct cell cell_of(const struct column *column, const void *row)
{
    struct cell cell = {0};
    if (!row)
        return cell;
    const char *bytes = row;
    if (column->unit == UNIT_TEXT) {
        memcpy((void *)&cell.text, bytes + column->member, sizeof(cell.text));
        cell.is_known = cell.text && *cell.text;
        return cell;
    }
    memcpy(&cell.number, bytes + column->member, sizeof(cell.number));
    cell.is_known = cell.number >= 0 || column->unit == UNIT_DEVICE ||
                    (column->is_change && cell.number != INT64_MIN);
    if (column->unit == UNIT_SHARE) {
        memcpy(&cell.whole, bytes + column->whole, sizeof(cell.whole));
        cell.is_known &= cell.whole > 0;
    }
    return cell;
}

static bool is_column(const struct column *column)
{
    return column->key || column->heading;
}

static bool is_in_csv(const struct column *column)
{
    return column->key && column->data != ONLY_IN_JSON;
}

static bool is_in_json(const struct column *column)
{
    return column->key && column->data != ONLY_IN_CSV;
}

void columns_add_headings(struct table *table, const struct column *columns)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (column->heading)
            table_add(table, column->heading);
    }
}

static struct short_text text_of(enum unit unit, struct cell cell)
{
    switch (unit) {
    case UNIT_TIME:
        return text_time(cell.number);
    case UNIT_BYTES:
        return text_bytes(cell.number);
    case UNIT_SHARE:
        return text_percent(cell.number, cell.whole);
    case UNIT_GPU:
    case UNIT_DEVICE:
        return text_device(cell.number);
    case UNIT_FLAG:
        return cell.number ? (struct short_text){"yes"} : (struct short_text){"no"};
    default:
        return text_count(cell.number);
    }
}

void columns_add_cells(struct table *table, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (!column->heading)
            continue;
        struct cell cell = cell_of(column, row);
        if (column->unit == UNIT_TEXT) {
            table_add(table, cell.is_known ? cell.text : "");
            continue;
        }
        char text[2 * sizeof(struct short_text)] = "-";
        if (cell.is_known)
            snprintf(text, sizeof(text), "%s%s%s", column->prefix ? column->prefix(row) : "",
                     column->is_change && cell.number > 0 ? "+" : "",
                     text_of(column->unit, cell).text);
        table_add(table, text);
    }
}

void columns_csv_heading(struct csv *csv, const char *prefix, const struct column *columns)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in_csv(column))
            csv_text(csv, text_label("%s%s", prefix, column->key).text);
    }
}

void columns_csv(struct csv *csv, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (!is_in_csv(column))
            continue;
        struct cell cell = cell_of(column, row);
        if (!cell.is_known)
            csv_if_known(csv, -1);
        else if (column->unit == UNIT_TEXT)
            csv_text(csv, cell.text);
        else if (column->unit == UNIT_GPU || column->unit == UNIT_DEVICE)
            csv_device(csv, cell.number);
        else if (column->unit == UNIT_FLAG)
            csv_flag(csv, cell.number != 0);
        else if (column->unit == UNIT_SHARE)
            csv_text(csv, text_label("%.6f", (double)cell.number / (double)cell.whole).text);
        else
            csv_integer(csv, cell.number);
    }
}

static cJSON *json_of(const struct column *column, const void *row)
{
    struct cell cell = cell_of(column, row);
    if (!cell.is_known)
        return cJSON_CreateNull();
    switch (column->unit) {
    case UNIT_TEXT:
        return cJSON_CreateString(cell.text);
    case UNIT_FLAG:
        return cJSON_CreateBool(cell.number != 0);
    case UNIT_SHARE:
        return cJSON_CreateNumber((double)cell.number / (double)cell.whole);
    default:
        return json_integer(cell.number);
    }
}

cJSON *columns_json(cJSON *object, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in_json(column))
            cJSON_AddItemToObject(object, column->key, json_of(column, row));
    }
    return object;
}

void columns_json_keys(cJSON *array, const struct column *columns)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in_json(column))
            cJSON_AddItemToArray(array, cJSON_CreateString(column->key));
    }
}

void columns_json_values(cJSON *array, const struct column *columns, const void *row)
{
    for (const struct column *column = columns; is_column(column); column++) {
        if (is_in_json(column))
            cJSON_AddItemToArray(array, json_of(column, row));
    }
}
