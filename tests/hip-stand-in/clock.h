// The checking stand-in with a clock: a kernel that has work takes a made-up time, and the tuner's
// smallest copy really copies. STAND_IN_FAULT names a way in which this runtime is broken:
//   empty-graphs   a capture leaves kernels out, as HIP 5.2 does
//   no-capture     a capture cannot be made into a graph
//   stopped-timer  no time passes between events
//   idle-kernels   transforms end at once
#define hipModuleLaunchKernel checked_launch
#define hipGraphInstantiateWithFlags checked_instantiate
#define hipGraphLaunch checked_graph_launch
#define hipEventRecord checked_record
#define hipEventElapsedTime checked_elapsed_time
#include "checking.c"
#undef hipModuleLaunchKernel
#undef hipGraphInstantiateWithFlags
#undef hipGraphLaunch
#undef hipEventRecord
#undef hipEventElapsedTime
#include <unistd.h>

enum { COPY_UNIT_BYTES = 16 };

typedef struct {
    const Object *module;
    unsigned blocks, threads;
    void **arguments;
    bool is_captured;
} Launch;

// The including file does with a kernel what it wants to, and says how many microseconds that took.
static size_t start(Launch launch);
// It is told when a timer is read.
static void note_timer(void);

typedef struct {
    size_t microseconds;
    void *from, *to; // Of a copy of one unit, if there is one.
} Work;

static Work being_captured;
static size_t now_us;

static bool has_fault(const char *name) {
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && !strcmp(fault, name);
}

// Only the tuner's copy has two counts after the planes of each side.
static bool is_copy(const Object *module) {
    return strstr(module->data, "p1, unsigned long long p2, unsigned long long p3, void") &&
           strstr(module->data, "p5, unsigned long long p6, unsigned long long p7)");
}

static void run(Work work) {
    if (work.to) memmove(work.to, work.from, COPY_UNIT_BYTES);
    if (work.microseconds && TAKES_REAL_TIME) usleep(work.microseconds);
    now_us += work.microseconds;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned blocks_y,
                                 unsigned blocks_z, unsigned threads, unsigned threads_y,
                                 unsigned threads_z, unsigned shared_bytes, hipStream_t stream,
                                 void **arguments, void **extra) {
    hipError_t error = checked_launch(function, blocks, blocks_y, blocks_z, threads, threads_y,
                                      threads_z, shared_bytes, stream, arguments, extra);
    Launch launch = {live(function, MODULE), blocks, threads, arguments, captured(stream)};
    size_t microseconds = start(launch);
    Work work = {has_fault("idle-kernels") ? 0 : microseconds, NULL, NULL};
    if (is_copy(launch.module)) {
        uint64_t units = *(uint64_t *)arguments[7];
        work.microseconds = units > 1 ? microseconds : 0;
        if (units == 1) work.from = *(void **)arguments[0], work.to = *(void **)arguments[4];
    }
    if (!captured(stream)) run(work);
    else if (!has_fault("empty-graphs"))
        being_captured = (Work){being_captured.microseconds + work.microseconds, work.from, work.to};
    return error;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *instance, hipGraph_t graph,
                                        unsigned long long flags) {
    if (has_fault("no-capture")) return last_error = hipErrorNotSupported;
    hipError_t error = checked_instantiate(instance, graph, flags);
    live(*instance, INSTANCE)->data = memcpy(malloc(sizeof(Work)), &being_captured, sizeof(Work));
    being_captured = (Work){0};
    return error;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
    run(*(Work *)live(instance, INSTANCE)->data);
    return checked_graph_launch(instance, stream);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    if (live(event, EVENT)->is_timer) note_timer();
    live(event, EVENT)->bytes = has_fault("stopped-timer") ? 0 : now_us;
    return checked_record(event, stream);
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
    hipError_t error = checked_elapsed_time(milliseconds, start, end);
    *milliseconds = (live(end, EVENT)->bytes - live(start, EVENT)->bytes) / 1000.0f;
    return error;
}
