#include "agent/pytorch/tensors.h"

#include "agent/addresses.h"
#include "agent/python/objects.h"
#include "agent/readable.h"
#include "agent/returned_objects.h"

#include <dlfcn.h>

#define EMPTY_CPU "_ZN2at6detail9empty_cpuEN3c108ArrayRefIlEENS1_10ScalarTypeEb"

enum {
    SAMPLE_COUNT = 2,
    SAMPLE_RANK = 3,
    HEAD_WORDS = 14, /* a TensorImpl has its sizes within these, and is longer in every release */
    INLINE_RANK = 5, /* more sizes than this are kept on the heap */
    MAX_RANK = 64,
    TYPE_AFTER_SIZES = 96,
    DEVICE_AFTER_SIZES = 98,
    DEVICE_BYTES = 3, /* of an optional device */
    EXTRA_AFTER_STORAGE = 16,
    MAX_WRAPPERS = 3,
};

/* Follows the reference counts in a c10::StorageImpl. */
struct storage {
    const void *data;
    const void *deleter_and_context[2];
    struct device device;
    int64_t bytes;
};

static const struct {
    int64_t sizes[SAMPLE_RANK];
    int8_t type;
    int64_t bytes;
} recipes[SAMPLE_COUNT] = {
    {{2, 3, 5}, 6 /* float32 */, 120},
    {{7, 2, 3}, 2 /* int16 */, 84},
};

static const tensor *samples[SAMPLE_COUNT], *undefined;
static const tensor *const *(*gradient_of)(const tensor *of);
static bool (*requires_gradient)(const tensor *of);
static py_object **tensor_class;

/* Byte offsets. Tensors and storages share a base class, after which their own members start. */
static struct {
    size_t members, sizes;
    _Atomic size_t in_object,
        object; /* of each in the other; 0 until we have seen a Python tensor */
} offsets;

static const struct storage *storage_of(const tensor *of)
{
    const char *storage = pointer_at(of, offsets.members);
    return storage ? (const struct storage *)(storage + offsets.members) : NULL;
}

bool tensor_read_shape(const tensor *of, struct tensor_shape *shape)
{
    if (of == undefined)
        return false;
    shape->type = (uint16_t)int64_at(of, offsets.sizes + TYPE_AFTER_SIZES);
    shape->rank = int64_at(of, offsets.sizes - sizeof(int64_t));
    shape->sizes = shape->rank <= INLINE_RANK ? (const int64_t *)((const char *)of + offsets.sizes)
                                              : pointer_at(of, offsets.sizes);
    /* Symbolic and ragged sizes are kept elsewhere, which leaves zeros here. */
    bool is_dense = pointer_at(of, 0) == pointer_at(samples[0], 0);
    bool is_plain = is_dense && !pointer_at(of, offsets.members + EXTRA_AFTER_STORAGE);
    if (shape->rank > MAX_RANK || (!is_plain && shape->rank && shape->sizes[0] == 0))
        shape->sizes = NULL;
    shape->strides = is_dense && shape->sizes
                         ? shape->sizes + (shape->rank > INLINE_RANK ? shape->rank : INLINE_RANK)
                         : NULL;
    size_t device = offsets.sizes + DEVICE_AFTER_SIZES;
    shape->is_on_host =
        memcmp((const char *)of + device, (const char *)samples[0] + device, DEVICE_BYTES) == 0;
    return true;
}

static bool sample_fits(int index)
{
    const struct storage *storage = storage_of(samples[index]);
    struct tensor_shape shape;
    return storage->data && storage->device.type == CPU_DEVICE && storage->device.index == -1 &&
           storage->bytes == recipes[index].bytes && tensor_read_shape(samples[index], &shape) &&
           shape.type == recipes[index].type && shape.rank == SAMPLE_RANK && shape.sizes &&
           memcmp(shape.sizes, recipes[index].sizes, sizeof(recipes[index].sizes)) == 0 &&
           shape.strides && shape.strides[1] == shape.sizes[2] && shape.strides[2] == 1 &&
           shape.is_on_host;
}

static bool find_offsets(void)
{
    /* After the vtable come two counts of 1, in two words or in one. */
    const int64_t *words = (const int64_t *)samples[0];
    bool has_wide_counts = words[1] == 1 && words[2] == 1;
    if (!has_wide_counts && words[1] != (INT64_C(1) << 32 | 1))
        return false;
    offsets.members = (has_wide_counts ? 3 : 2) * sizeof(int64_t);
    for (size_t i = 1; i + SAMPLE_RANK <= HEAD_WORDS; i++) {
        if (words[i - 1] == SAMPLE_RANK &&
            memcmp(&words[i], recipes[0].sizes, sizeof(recipes[0].sizes)) == 0)
            offsets.sizes = i * sizeof(int64_t);
    }
    return offsets.sizes && storage_of(samples[0]) && sample_fits(0) && sample_fits(1);
}

const char *tensors_calibrate(void *library)
{
    /* The last argument is an empty optional. */
    void (*make)(void *result, const int64_t *sizes, size_t rank, int8_t type, bool is_pinned,
                 uint16_t memory_format);
    make = dlsym(library, EMPTY_CPU "St8optionalINS1_12MemoryFormatEE");
    if (!make)
        make = dlsym(library, EMPTY_CPU "NS1_8optionalINS1_12MemoryFormatEEE");
    gradient_of = dlsym(library, "_ZNK3c1010TensorImpl4gradEv");
    requires_gradient = dlsym(library, "_ZNK3c1010TensorImpl13requires_gradEv");
    undefined = dlsym(library, "_ZN3c1019UndefinedTensorImpl10_singletonE");
    tensor_class = dlsym(library, "THPVariableClass");
    if (!make || !gradient_of || !undefined)
        return "this build of PyTorch does not export its tensors";
    for (int i = 0; i < SAMPLE_COUNT; i++)
        CALL_RETURNING_OBJECT(make, (void *)&samples[i], recipes[i].sizes, SAMPLE_RANK,
                              recipes[i].type, false, 0);
    if (find_offsets())
        return NULL;
    offsets.sizes = 0;
    return "this version of PyTorch is not supported (its tensors have an unknown layout)";
}

const tensor *tensors_sample(int index)
{
    return samples[index];
}

size_t tensors_first_member(void)
{
    return offsets.members;
}

/* The low bit says which of the two owns the other. */
static const void *untagged(const void *object)
{
    return (const void *)((uintptr_t)object & ~(uintptr_t)1);
}

/* An object and its tensor point at each other. In older releases a flag comes first. */
static void find_object_offsets(py_object *object)
{
    size_t in_object = sizeof(py_object);
    if ((uint64_t)int64_at(object, in_object) <= 1)
        in_object += sizeof(int64_t);
    const tensor *of = pointer_at(object, in_object);
    for (size_t offset = offsets.members; of && offset < offsets.sizes; offset += sizeof(void *)) {
        if (untagged(pointer_at(of, offset)) == object) {
            offsets.in_object = in_object;
            offsets.object = offset;
        }
    }
}

const tensor *tensor_of(py_object *object)
{
    if (!object || !offsets.sizes || !tensor_class || !python_is_instance(object, *tensor_class))
        return NULL;
    if (!offsets.object)
        find_object_offsets(object);
    const tensor *of = offsets.object ? pointer_at(object, offsets.in_object) : NULL;
    return of == undefined ? NULL : of;
}

bool tensor_requires_gradient(const tensor *of)
{
    return of && requires_gradient && requires_gradient(of);
}

/* Each address comes from the stage before, and may have been freed since. */
struct stage {
    const void *from[MAX_TENSOR_QUERIES];
    size_t count;
};

/* Reads `size` bytes at `offset` in each object of a stage. A NULL object gives zeros. */
static void read_members(void *out, const struct stage *objects, size_t offset, size_t size)
{
    static const char zeros[offsetof(struct storage, bytes)];
    _Static_assert(sizeof(zeros) * MAX_TENSOR_QUERIES <= MAX_READ_BYTES, "one read must do");
    struct iovec parts[MAX_TENSOR_QUERIES];
    for (size_t i = 0; i < objects->count; i++) {
        uintptr_t object = (uintptr_t)objects->from[i];
        parts[i] = (struct iovec){object ? (void *)(object + offset) : (void *)zeros, size};
    }
    read_safely(out, parts, objects->count);
}

static void follow(struct stage *next, const struct stage *objects, size_t offset)
{
    next->count = objects->count;
    read_members(next->from, objects, offset, sizeof(void *));
}

static const tensor *tensor_asked_for(const struct tensor_query *query)
{
    const tensor *found = query->of && query->wants_gradient
                              ? __atomic_load_n(gradient_of(query->of), __ATOMIC_ACQUIRE)
                              : query->of;
    return found == undefined ? NULL : found;
}

/* Leaves in `wrappers` the tensors that have no data of their own, and returns whether there are
 * any. */
static bool find_own_storages(struct tensor_query *queries, size_t count, struct stage *wrappers)
{
    struct {
        const void *data, *deleter_and_context[2];
        _Alignas(void *) struct device device;
    } heads[MAX_TENSOR_QUERIES];
    _Static_assert(sizeof(*heads) == offsetof(struct storage, bytes), "the start of a storage");
    struct stage storages, storages_after;
    wrappers->count = count;
    for (size_t i = 0; i < count; i++)
        wrappers->from[i] = tensor_asked_for(&queries[i]);
    follow(&storages, wrappers, offsets.members);
    read_members(heads, &storages, offsets.members, sizeof(*heads));
    follow(&storages_after, wrappers, offsets.members);
    bool has_wrappers = false;
    for (size_t i = 0; i < count; i++) {
        bool is_unchanged = storages_after.from[i] == storages.from[i] &&
                            tensor_asked_for(&queries[i]) == wrappers->from[i];
        queries[i].storage = is_unchanged ? (struct tensor_storage){heads[i].data, heads[i].device}
                                          : (struct tensor_storage){0};
        if (!is_unchanged || heads[i].data)
            wrappers->from[i] = NULL;
        has_wrappers |= wrappers->from[i] != NULL;
    }
    return has_wrappers;
}

/* Turns each query for a wrapper into one for its local shard, and the others into none. A Python
 * object lives while we hold the GIL, so one that points back at its tensor may be used. */
static void unwrap(struct tensor_query *queries, const struct stage *wrappers)
{
    static struct python_name local = {.text = "_local_tensor"};
    struct stage objects, back;
    follow(&objects, wrappers, offsets.object);
    for (size_t i = 0; i < objects.count; i++)
        objects.from[i] = untagged(objects.from[i]);
    follow(&back, &objects, offsets.in_object);
    for (size_t i = 0; i < objects.count; i++) {
        const tensor *wrapper = wrappers->from[i];
        bool is_sound =
            wrapper && back.from[i] == wrapper && tensor_asked_for(&queries[i]) == wrapper;
        py_object *shard = is_sound ? python_attribute((py_object *)objects.from[i], &local) : NULL;
        queries[i] = (struct tensor_query){.of = tensor_of(shard)};
    }
}

void tensors_find_storages(struct tensor_query *queries, size_t count)
{
    struct stage wrappers;
    struct tensor_query inner[MAX_TENSOR_QUERIES];
    bool has_wrappers = find_own_storages(queries, count, &wrappers);
    if (has_wrappers)
        memcpy(inner, queries, count * sizeof(*queries));
    for (int depth = 0; has_wrappers && depth < MAX_WRAPPERS; depth++) {
        unwrap(inner, &wrappers);
        has_wrappers = find_own_storages(inner, count, &wrappers);
        for (size_t i = 0; i < count; i++)
            queries[i].storage = inner[i].storage.data ? inner[i].storage : queries[i].storage;
    }
}
