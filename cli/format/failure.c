#include "cli/format/failure.h"

#include "cli/format/text.h"
#include "profile/base/error.h"

#include <stdarg.h>

int command_fail(const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof(message.text), format, arguments);
    va_end(arguments);
    text_line(stderr, "steptape: %s", message.text);
    return EXIT_BAD_USAGE;
}
