#include "cli/render/json.h"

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

void json_print(cJSON *document)
{
    json_print_to(stdout, document);
}

void json_print_to(FILE *out, cJSON *document)
{
    char *text = cJSON_Print(document);
    fputs(text, out);
    fputc('\n', out);
    cJSON_free(text);
    cJSON_Delete(document);
}
