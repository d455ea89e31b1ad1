// A HIP library with two devices in host memory. It runs no kernel: it aborts at any call that
// is malformed or out of order, logs the others, and fails the one that a test names.
#include "common.h"
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define REQUIRE(condition)                                                                         \
    if (!(condition)) fprintf(stderr, "%s requires %s\n", __func__, #condition), abort()

typedef enum { MEMORY, STREAM, EVENT, MODULE, GRAPH, INSTANCE } Kind;

typedef struct {
    void (*destructor)(void *);
    void *argument;
    int references;
} UserObject;

typedef struct Object {
    Kind kind;
    int device;
    char *data; // A buffer's memory, or a module's source.
    size_t bytes;
    bool capturing, recorded, is_timer;
    long launches; // That were given this memory.
    bool running; // Launched, and not waited for.
    struct Object *graph; // What a stream is being captured into.
    UserObject *user_object;
    struct Object *next;
} Object;

static Object *objects;
static char *log_text;
static size_t log_bytes;
static FILE *log_file;
static long calls_until_failure = -1;
static hipError_t failure;
static bool initialized;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int current;
static _Thread_local hipError_t last_error;
static _Thread_local hipStreamCaptureMode capture_mode;

static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }

// An including file may want to know of each call.
#ifndef BEFORE_CALL
#define BEFORE_CALL(name)
#endif

#define LOCK __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&mutex)
#define LOGGED                                                                                     \
    LOCK;                                                                                          \
    REQUIRE(initialized);                                                                          \
    BEFORE_CALL(__func__);                                                                         \
    if (log_file) fprintf(log_file, "%s ", __func__)
#define FALLIBLE                                                                                   \
    LOGGED;                                                                                        \
    if (calls_until_failure >= 0 && calls_until_failure-- == 0) return last_error = failure

// Makes one call fail, after this many have succeeded. Returns what was left of the last count.
long stand_in_fail(long after, unsigned error) {
    long left = calls_until_failure;
    calls_until_failure = after;
    failure = (hipError_t)error;
    return left;
}

// Takes on the version and the quirks of a release of ROCm.
void stand_in_imitate(int major, int minor) { release = major * 10000000 + minor * 100000; }

static bool is_at_least(int major, int minor) { return release / 100000 >= major * 100 + minor; }

// The calls since the last time, by name. The caller frees the text.
char *stand_in_take_log(void) {
    if (log_file) fclose(log_file);
    char *text = log_file ? log_text : strdup("");
    log_file = open_memstream(&log_text, &log_bytes);
    return text;
}

long stand_in_live_objects(void) {
    long count = 0;
    for (Object *object = objects; object; object = object->next) count++;
    return count;
}

// How many allocations of at least this size there are, and have been given to a kernel.
long stand_in_used_allocations(size_t bytes) {
    long count = 0;
    for (Object *object = objects; object; object = object->next)
        count += object->kind == MEMORY && object->bytes >= bytes && object->launches > 0;
    return count;
}

static void *create(Kind kind) {
    Object *object = calloc(1, sizeof *object);
    *object = (Object){.kind = kind, .device = current, .next = objects};
    return objects = object;
}

static Object *live(const void *handle, Kind kind) {
    Object *object = objects;
    while (object && object != handle) object = object->next;
    REQUIRE(object && object->kind == kind && object->device == current);
    return object;
}

static hipError_t destroy(const void *handle, Kind kind) {
    Object *object = live(handle, kind), **link = &objects;
    REQUIRE(!object->running && !object->capturing);
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    UserObject *kept = object->user_object;
    if (kept && --kept->references == 0) kept->destructor(kept->argument), free(kept);
    free(object->data);
    free(object);
    return hipSuccess;
}

static Object *memory(const void *start, size_t bytes) {
    for (Object *object = objects; object; object = object->next) {
        uintptr_t offset = (uintptr_t)start - (uintptr_t)object->data;
        if (object->kind == MEMORY && offset < object->bytes && bytes <= object->bytes - offset)
            return object->device == current ? object : NULL;
    }
    return NULL;
}

static bool captured(hipStream_t stream) { return stream && live(stream, STREAM)->capturing; }

static bool any_capture(void) {
    for (Object *object = objects; object; object = object->next)
        if (object->capturing) return true;
    return false;
}

static bool spoils_a_capture(void) {
    return any_capture() && capture_mode != hipStreamCaptureModeRelaxed;
}

static void finish_everything(void) {
    for (Object *object = objects; object; object = object->next)
        if (object->device == current) object->running = false;
}

hipError_t hipInit(unsigned flags) {
    initialized = true;
    return flags ? hipErrorInvalidValue : hipSuccess;
}

hipError_t hipGetLastError(void) {
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

hipError_t hipGetDeviceCount(int *count) { return *count = 2, hipSuccess; }

hipError_t hipGetDevice(int *device) { return *device = current, hipSuccess; }

hipError_t hipSetDevice(int device) {
    REQUIRE(device == 0 || device == 1);
    return current = device, hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t *device, int index) {
    FALLIBLE;
    return *device = index, hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int bytes, hipDevice_t device) {
    FALLIBLE;
    snprintf(name, bytes, "HIP stand-in %d", device);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    LOGGED;
    REQUIRE(limit(value, attribute, 104) == hipSuccess);
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    FALLIBLE;
    memset(properties, '?', sizeof *properties);
    strcpy(properties->gcnArchName, "standin:sramecc+:xnack-");
    return hipSuccess;
}

hipError_t hipDeviceSynchronize(void) {
    LOGGED;
    REQUIRE(!any_capture());
    finish_everything();
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *available, size_t *total) {
    FALLIBLE;
    return *available = *total = 1 << 30, hipSuccess;
}

hipError_t hipMalloc(void **pointer, size_t bytes) {
    FALLIBLE;
    REQUIRE(bytes > 0 && !spoils_a_capture());
    if (bytes > 1 << 30) return last_error = hipErrorOutOfMemory;
    Object *object = create(MEMORY);
    object->bytes = bytes;
    *pointer = object->data = memset(malloc(bytes), 0xff, bytes);
    return hipSuccess;
}

hipError_t hipFree(void *pointer) {
    LOGGED;
    REQUIRE(memory(pointer, 1) && memory(pointer, 1)->data == pointer && !spoils_a_capture());
    finish_everything();
    return destroy(memory(pointer, 1), MEMORY);
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, HostSource from, size_t bytes,
                              hipStream_t stream) {
    FALLIBLE;
    REQUIRE(memory(to, bytes) && !captured(stream));
    return memcpy(to, from, bytes), hipSuccess;
}

hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
    FALLIBLE;
    REQUIRE(memory(from, bytes) && !captured(stream));
    return memcpy(to, from, bytes), hipSuccess;
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream) {
    FALLIBLE;
    REQUIRE(memory(to, bytes) && memory(from, bytes));
    if (!captured(stream)) memcpy(to, from, bytes);
    return hipSuccess;
}

hipError_t hipMemsetAsync(void *to, int byte, size_t bytes, hipStream_t stream) {
    FALLIBLE;
    REQUIRE(memory(to, bytes));
    if (!captured(stream)) memset(to, byte, bytes);
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    FALLIBLE;
    REQUIRE(flags == hipStreamNonBlocking);
    return *stream = create(STREAM), hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    LOGGED;
    return destroy(stream, STREAM);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    FALLIBLE;
    REQUIRE(!captured(stream) && !spoils_a_capture());
    if (any_capture() && is_at_least(5, 6) && !is_at_least(6, 1))
        return last_error = hipErrorStreamCaptureUnsupported;
    return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    FALLIBLE;
    // hipEventDisableSystemFence, which older headers lack and older releases refuse.
    unsigned for_timing = is_at_least(5, 6) ? 0x20000000 : hipEventDefault;
    REQUIRE(flags == for_timing || flags == hipEventDisableTiming);
    *event = create(EVENT);
    return live(*event, EVENT)->is_timer = flags == for_timing, hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    LOGGED;
    live(event, EVENT)->running = false;
    return destroy(event, EVENT);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    FALLIBLE;
    REQUIRE(!captured(stream));
    live(event, EVENT)->recorded = live(event, EVENT)->running = true;
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    FALLIBLE;
    REQUIRE(!captured(stream) && live(event, EVENT)->recorded && flags == 0);
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    *status = captured(stream) ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
    FALLIBLE;
    return live(event, EVENT)->running ? hipErrorNotReady : hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    FALLIBLE;
    return live(event, EVENT)->running = false, hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
    FALLIBLE;
    REQUIRE(live(start, EVENT)->recorded && live(end, EVENT)->recorded);
    REQUIRE(!live(end, EVENT)->running);
    return *milliseconds = 0.25f, hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    hipStreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    return *mode = previous, hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    FALLIBLE;
    REQUIRE(stream && !captured(stream) && capture_mode == hipStreamCaptureModeGlobal);
    static size_t captures;
    live(stream, STREAM)->graph = create(GRAPH);
    live(stream, STREAM)->graph->bytes = ++captures;
    return live(stream, STREAM)->capturing = true, hipSuccess;
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *status,
                                      unsigned long long *id, hipGraph_t *graph,
                                      const hipGraphNode_t **nodes, size_t *node_count) {
    FALLIBLE;
    REQUIRE(captured(stream));
    Object *growing = live(stream, STREAM)->graph;
    *status = hipStreamCaptureStatusActive, *id = growing->bytes, *graph = (hipGraph_t)growing;
    return hipSuccess;
}

// The headers have these two from HIP 5.3 on, with types of their own.
int create_user_object(UserObject **, void *, void (*)(void *), unsigned, unsigned) asm("hipUserObjectCreate");
int retain_user_object(hipGraph_t, UserObject *, unsigned, unsigned) asm("hipGraphRetainUserObject");

int create_user_object(UserObject **object, void *argument, void (*destructor)(void *),
                       unsigned references, unsigned flags) {
    LOGGED;
    REQUIRE(is_at_least(6, 4) && references == 1 && flags == 1);
    *object = malloc(sizeof **object);
    return **object = (UserObject){destructor, argument, 1}, hipSuccess;
}

int retain_user_object(hipGraph_t graph, UserObject *object, unsigned references, unsigned flags) {
    LOGGED;
    REQUIRE(!live(graph, GRAPH)->user_object && references == 1 && flags == 1);
    return live(graph, GRAPH)->user_object = object, hipSuccess;
}

static hipError_t finish_graph(void) {
    FALLIBLE;
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    {
        LOGGED;
        REQUIRE(captured(stream));
        live(stream, STREAM)->capturing = false;
    }
    hipError_t status = finish_graph();
    LOCK;
    Object *finished = live(stream, STREAM)->graph;
    if (status) return destroy(finished, GRAPH), status;
    return *graph = (hipGraph_t)finished, hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *instance, hipGraph_t graph,
                                        unsigned long long flags) {
    FALLIBLE;
    REQUIRE(live(graph, GRAPH) && flags == 0);
    Object *object = create(INSTANCE);
    if ((object->user_object = live(graph, GRAPH)->user_object)) object->user_object->references++;
    return *instance = (hipGraphExec_t)object, hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
    FALLIBLE;
    return live(instance, INSTANCE)->running = !captured(stream), hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    LOGGED;
    return destroy(graph, GRAPH);
}

hipError_t hipGraphExecDestroy(hipGraphExec_t instance) {
    LOGGED;
    return destroy(instance, INSTANCE);
}

// The code object is the source itself, from which a launch learns the kernel's signature.
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char **options) {
    REQUIRE(!strcmp(architecture_option(count, options), "standin"));
    if (strstr(program->source, "#error")) {
        program->log = strdup("error: the source says so");
        program->log_bytes = strlen(program->log);
        return HIPRTC_ERROR_COMPILATION;
    }
    program->code_bytes = asprintf(&program->code, "\177ELF%s", program->source) + 1;
    return HIPRTC_SUCCESS;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    FALLIBLE;
    REQUIRE(!spoils_a_capture());
    if (!strstr(image, "__global__")) return last_error = hipErrorInvalidImage;
    Object *object = create(MODULE);
    object->data = strdup(image);
    return *module = (hipModule_t)object, hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    LOGGED;
    return destroy(module, MODULE);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    FALLIBLE;
    Object *object = live(module, MODULE);
    REQUIRE(strstr(object->data, name));
    object->bytes = strstr(object->data, name) + strlen(name) - object->data;
    return *function = (hipFunction_t)object, hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned blocks_y,
                                 unsigned blocks_z, unsigned threads, unsigned threads_y,
                                 unsigned threads_z, unsigned shared_bytes, hipStream_t stream,
                                 void **arguments, void **extra) {
    FALLIBLE;
    Object *module = live(function, MODULE);
    REQUIRE(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1 && !extra);
    REQUIRE(blocks > 0 && threads > 0 && (uint64_t)blocks * threads <= UINT32_MAX);
    REQUIRE(threads <= BLOCK_THREADS && shared_bytes <= SHARED_BYTES);
    const char *bounds = strstr(module->data, "__launch_bounds__(");
    REQUIRE(!bounds || threads <= strtoul(strchr(bounds, '(') + 1, NULL, 10));
    for (const char *parameter = module->data + module->bytes; *parameter != ')'; arguments++) {
        size_t length = strcspn(++parameter, ",)");
        REQUIRE(length == 0 || *arguments);
        bool is_pointer = memchr(parameter, '*', length);
        REQUIRE(!is_pointer || memory(*(void **)*arguments, 1));
        if (is_pointer) memory(*(void **)*arguments, 1)->launches++;
        parameter += length;
    }
    module->running |= !captured(stream);
    return hipSuccess;
}
