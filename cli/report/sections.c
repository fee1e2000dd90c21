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
