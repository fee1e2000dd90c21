/* The version 2 activity functions, for one subscriber and CUPTI's own record layouts. */
#include "tests/simgpu/cupti/functions.h"

#include <stdatomic.h>

/* The headers have this from CUPTI 13.3. */
enum {
    ATTRIBUTE_THREAD_ID_TYPE = 21
};

/* CUpti_BufferCallbackCompleteInfo. The one for requests has only its size. */
struct buffer_info {
    size_t size;
    uint64_t thread;
    void *layouts;
    size_t layout_count;
};

static void (*_Atomic request_callback)(uint8_t **, size_t *, size_t *, struct buffer_info *);
static void (*_Atomic complete_callback)(uint8_t *, size_t, size_t, struct buffer_info *);

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    request_callback(buffer, size, most_records, &(struct buffer_info){.size = sizeof(size_t)});
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    struct buffer_info info = {.size = sizeof(info)};
    complete_callback(buffer, size, valid_bytes, &info);
}

CUptiResult simgpu_cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle handle, void *request,
                                                     void *complete)
{
    if (!handle || !request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    request_callback = request;
    complete_callback = complete;
    return simgpu_cuptiActivityRegisterCallbacks(on_request, on_complete);
}

CUptiResult simgpu_cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle handle,
                                                CUpti_ActivityAttribute attribute, size_t *size,
                                                void *value)
{
    return (int)attribute == ATTRIBUTE_THREAD_ID_TYPE && value
               ? simgpu_cuptiSetThreadIdType(*(CUpti_ActivityThreadIdType *)value)
               : simgpu_cuptiActivitySetAttribute(attribute, size, value);
}

CUptiResult simgpu_cuptiGetTimestamp_v2(CUpti_SubscriberHandle handle, uint64_t *timestamp)
{
    return simgpu_cuptiGetTimestamp(timestamp);
}

CUptiResult simgpu_cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle handle,
                                                        CUcontext context, uint32_t stream,
                                                        size_t *count)
{
    return simgpu_cuptiActivityGetNumDroppedRecords(context, stream, count);
}

CUptiResult simgpu_cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle handle, uint8_t *buffer,
                                                 size_t valid_bytes, CUpti_Activity **record)
{
    return simgpu_cuptiActivityGetNextRecord(buffer, valid_bytes, record);
}
