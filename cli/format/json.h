/* Additions to cJSON, whose numbers are doubles and would lose nanoseconds. */
#ifndef CLI_FORMAT_JSON_H
#define CLI_FORMAT_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Makes cJSON end the program when memory runs out, instead of leaving members out. */
void json_init(void);

cJSON *json_integer(int64_t value);
void json_add_integer(cJSON *object, const char *key, int64_t value);

/* These two add null for a negative number or an empty text. */
void json_add_if_known(cJSON *object, const char *key, int64_t value);
void json_add_text(cJSON *object, const char *key, const char *text);

cJSON *json_append_object(cJSON *array);

/* For a list that is too long to hold. json_print() calls `put_items` when it comes to the list,
 * and that gives each item to json_list_put(). `subject` must live until then. */
struct json_list;
typedef void json_list_function(struct json_list *list, const void *subject);
void json_add_streamed(cJSON *object, const char *key, json_list_function *put_items,
                       const void *subject);

/* Prints it on one line, and frees it. */
void json_list_put(struct json_list *list, cJSON *item);

/* As valid UTF-8 that is safe on a terminal, with the rest as \u escapes. Frees the item, and the
 * caller frees the text. */
char *json_to_line(cJSON *item);

/* The same on several lines. These print, the first on stdout, and free. */
void json_print(cJSON *document);
void json_print_to(FILE *out, cJSON *document);

#endif
