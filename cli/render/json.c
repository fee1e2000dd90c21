#include "cli/render/json.h"

#include "cli/render/characters.h"
#include "cli/render/text.h"
#include "profile/base/containers.h"

void json_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){must_malloc, free});
}

cJSON *json_integer(int64_t value)
{
    return cJSON_CreateRaw(text_count(value).text);
}

void json_add_integer(cJSON *object, const char *key, int64_t value)
{
    cJSON_AddItemToObject(object, key, json_integer(value));
}

void json_add_if_known(cJSON *object, const char *key, int64_t value)
{
    cJSON_AddItemToObject(object, key, value < 0 ? cJSON_CreateNull() : json_integer(value));
}

void json_add_text(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, *text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static size_t ascii_length(const char *text)
{
    size_t length = 0;
    while (text[length] && (unsigned char)text[length] < 0x7f)
        length++;
    return length;
}

/* cJSON escapes the C0 controls, and passes every other byte on. Frees `text`. */
static char *escape_unsafe(char *text)
{
    size_t plain = ascii_length(text);
    if (!text[plain])
        return text;
    size_t size = plain + 1, escape_length = strlen("\\u0000");
    for (const char *c = text + plain; *c; c++)
        size += (unsigned char)*c < 0x7f ? 1 : escape_length;
    char *escaped = must_malloc(size), *end = escaped;
    for (const char *c = text; *c;) {
        struct character character = character_at(c);
        if (character.point < 0x7f || character_is_safe(character))
            end = mempcpy(end, c, character.length);
        else
            end += sprintf(end, "\\u%04x", character.point);
        c += character.length;
    }
    *end = '\0';
    free(text);
    return escaped;
}

char *json_to_line(cJSON *item)
{
    char *text = escape_unsafe(cJSON_PrintBuffered(item, 1024, false));
    cJSON_Delete(item);
    return text;
}

void json_print(cJSON *document)
{
    json_print_to(stdout, document);
}

void json_print_to(FILE *out, cJSON *document)
{
    char *text = escape_unsafe(cJSON_Print(document));
    fputs(text, out);
    fputc('\n', out);
    free(text);
    cJSON_Delete(document);
}
