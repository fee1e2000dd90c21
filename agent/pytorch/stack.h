/* What a thread's Python frames say about where it is in a PyTorch program. */
#pragma once

#include "agent/python/frames.h"
#include "tape/records.h"

enum {
    STACK_MAX_MODULES = 48,
    STACK_MAX_PACKAGE_FRAMES = 5,
};

/* Its pointers are valid for as long as the frames keep still. */
struct stack {
    const py_frame *user_frame; /* the innermost in the user's own code, or NULL */
    tape_name user_file;
    /* The innermost frames of installed packages below `user_frame`, innermost first. */
    int package_count;
    const py_frame *package_frames[STACK_MAX_PACKAGE_FRAMES];
    uint64_t short_site; /* a hash of those frames and `user_frame` */
    uint64_t site;
    uint64_t call_site;          /* the same for the frames that called the outermost module */
    uint64_t model_site;         /* and for the others */
    py_object *module_call_code; /* of the frames that call modules */
    py_object *statement;        /* the code that a notebook or a shell is running, or NULL */
    py_object *optimizer;        /* the innermost whose step() or zero_grad() is running, or NULL */
    py_object *replicas;         /* the list of modules that DataParallel is running, or NULL */
    py_object *moving;           /* the module whose own tensors Module.to() is moving, or NULL */
    bool is_compiled, is_saving, is_in_state_dict;
    bool is_making_loader, is_fetching; /* a DataLoader's iterator, or a batch from one */
    bool is_unsharding;                 /* FSDP is making room for whole parameters */
    /* Those being called, innermost first. If there are too many, the last is still the outermost.
     * Calls inside a compiled graph are left out. */
    int module_count;
    py_object *modules[STACK_MAX_MODULES];
};

/* Takes no lock and does not allocate. `top` may be NULL. */
void stack_read(struct stack *stack, const py_frame *top);

/* The same for where an exception was raised. Needs the GIL, and takes NULL. */
void stack_read_traceback(struct stack *stack, py_object *error);

/* The name of the text of `user_frame` and `package_frames`, or 0. `line` is that of the first. */
tape_name stack_name(const struct stack *stack, int line);
