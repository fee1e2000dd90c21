/* C++ functions that return an object with a destructor, such as a tensor or a string.
 *
 * The caller makes room for it and passes that address. On x86-64 it is a hidden first argument,
 * and such functions are declared that way here: `void *f(void *result, ...)`. On aarch64 it is in
 * the register x8, which C cannot name, so a few instructions convert between the two. They serve
 * for up to seven further arguments, each of at most one integer register. */
#pragma once

#include "agent/symbols.h"

/* The address at which C++ calls such a function of ours. C must not call it. */
typedef void object_entry(void);

/* Each of these declares the function `name`, whose definition follows in the same file:
 *
 *   EXPORT_RETURNING_OBJECT(type, name, symbol)   as a hook
 *   CALLBACK_RETURNING_OBJECT(type, name)         as a callback, to be given as ENTRY_OF(name)
 *
 * CALL_RETURNING_OBJECT(function, result, ...) calls one of the framework's. Its value is only good
 * for a hook to return. */
#if defined(__x86_64__)

#define EXPORT_RETURNING_OBJECT(type, name, symbol) type name EXPORTED_AS(symbol)
#define CALLBACK_RETURNING_OBJECT(type, name) static type name
#define ENTRY_OF(name) ((object_entry *)(name))
#define CALL_RETURNING_OBJECT(function, result, ...) (function)(result, __VA_ARGS__)

#elif defined(__aarch64__)

/* `hint 34` lets an indirect branch land here where branch targets are checked. */
#define ASSEMBLY_FUNCTION(symbol, instructions)                                                    \
    __asm__(".pushsection .text\n.balign 4\n.globl " symbol "\n.type " symbol                      \
            ", %function\n" symbol ":\n.cfi_startproc\nhint 34\n" instructions                     \
            ".cfi_endproc\n.size " symbol ", . - " symbol "\n.popsection\n")

/* It ends in a jump, so the function sees its real caller, and exceptions pass no frame of ours. */
#define DEFINE_OBJECT_ENTRY(type, name, symbol)                                                    \
    ASSEMBLY_FUNCTION(symbol, "mov x7, x6\nmov x6, x5\nmov x5, x4\nmov x4, x3\nmov x3, x2\n"       \
                              "mov x2, x1\nmov x1, x0\nmov x0, x8\nb " #name "\n");                \
    __attribute__((used)) type name

#define EXPORT_RETURNING_OBJECT DEFINE_OBJECT_ENTRY
#define CALLBACK_RETURNING_OBJECT(type, name)                                                      \
    __attribute__((visibility("hidden"))) object_entry name##_entry;                               \
    DEFINE_OBJECT_ENTRY(type, name, #name "_entry")
#define ENTRY_OF(name) name##_entry

/* No register is left for the function, so it travels with the result in the first argument. */
struct object_call {
    void *result, *function;
};

__attribute__((visibility("hidden"))) object_entry call_with_result_in_x8;

#define CALL_RETURNING_OBJECT(function, result, ...)                                               \
    ({                                                                                             \
        __typeof__(function) converter = (__typeof__(function))call_with_result_in_x8;             \
        __asm__("" : "+r"(converter)); /* The compiler must not see through the cast. */           \
        converter(&(struct object_call){result, function}, __VA_ARGS__);                           \
    })

#else
#error "steptape knows the calling conventions of x86-64 and aarch64 only"
#endif
