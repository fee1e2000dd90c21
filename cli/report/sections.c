#include "cli/report/sections.h"

#include "cli/format/text.h"
#include "profile/frameworks/kernel_names.h"

int64_t sheet_name(struct sheet *sheet, string_id name)
{
    int64_t count = map_size(&sheet->named), index = map_get(&sheet->named, name, count);
    if (index == count) {
        map_put(&sheet->named, name, index);
        char *plain = kernel_demangled(profile_text(sheet->profile, name));
        cJSON_AddItemToArray(sheet->names, cJSON_CreateString(text_label("%s", plain).text));
        free(plain);
    }
    return index;
}

void transcript_open(struct transcript *transcript)
{
    transcript->out = must_have(open_memstream(&transcript->text, &transcript->size));
}

void transcript_close_into(struct transcript *transcript, cJSON *object, const char *key)
{
    fclose(transcript->out);
    cJSON_AddStringToObject(object, key, transcript->text);
    free(transcript->text);
}

void numbers_add(struct numbers *numbers, int64_t value)
{
    struct short_text digits = text_count(value);
    size_t length = strlen(digits.text);
    char separator = numbers->text ? ',' : '[';
    arrput(numbers->text, separator);
    memcpy(arraddnptr(numbers->text, length), digits.text, length);
}

cJSON *numbers_take(struct numbers *numbers)
{
    if (!numbers->text)
        return cJSON_CreateArray();
    memcpy(arraddnptr(numbers->text, 2), "]", 2);
    cJSON *list = cJSON_CreateRaw(numbers->text);
    arrfree(numbers->text);
    return list;
}
