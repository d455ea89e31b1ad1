// A stand-in whose kernels give their true results: the host's compiler builds their HIP source.
// Their times are made up. Besides the faults of clock.h, STAND_IN_FAULT can be:
//   racy-pipelines   now and then, a pipeline's last block does not run
//   changed-taste    small blocks are slow, and not large ones
//
// Building and running on the host is slow, so a kernel waits until a call could see its results.
// Those that are only timed never run.
static void before_call(const char *name);
#define BEFORE_CALL before_call
#define TAKES_REAL_TIME false
#include "clock.h"
#include <dlfcn.h>
#include <search.h>

enum { MOST_ARGUMENTS = 64, MOST_WAITING = 64, RUNS_BETWEEN_RACES = 300 };

typedef void Run(unsigned blocks, unsigned all_blocks, unsigned threads, void **arguments);

// A launch with its own copy of the arguments, none of which has more than 64 bits.
static struct {
    Launch launch;
    uint64_t values[MOST_ARGUMENTS];
} waiting[MOST_WAITING];
static size_t waiting_count;

static Run *build(const char *source) {
    char name[] = "kernel-XXXXXX", *command, library[4096];
    FILE *file = fdopen(mkstemp(name), "w");
    REQUIRE(fputs(source, file) >= 0 && !fclose(file));
    REQUIRE(asprintf(&command, "'" FOLDER "/build-kernel' %s", name) > 0);
    FILE *output = popen(command, "r");
    REQUIRE(fgets(library, sizeof library, output) && !pclose(output));
    free(command);
    return (Run *)dlsym(dlopen(library, RTLD_NOW), "run");
}

static Run *built(const Object *module) {
    static bool has_table;
    has_table = has_table || hcreate(1 << 12);
    ENTRY entry = {module->data + strlen("\177ELF"), NULL}, *found = hsearch(entry, FIND);
    if (!found) found = hsearch((ENTRY){strdup(entry.key), (void *)build(entry.key)}, ENTER);
    return (Run *)found->data;
}

static void run_waiting(void) {
    static size_t pipelines;
    for (size_t index = 0; index < waiting_count; index++) {
        Launch launch = waiting[index].launch;
        void *arguments[MOST_ARGUMENTS];
        for (int at = 0; at < MOST_ARGUMENTS; at++) arguments[at] = &waiting[index].values[at];
        bool races = has_fault("racy-pipelines") && strstr(launch.module->data, "fftune_wait") &&
                     ++pipelines % RUNS_BETWEEN_RACES == 0;
        built(launch.module)(launch.blocks - races, launch.blocks, launch.threads, arguments);
    }
    waiting_count = 0;
}

static void before_call(const char *name) {
    const char *seeing[] = {"Memcpy", "Memset", "Free", "Unload", "Synchronize"};
    for (size_t index = 0; index < sizeof seeing / sizeof *seeing; index++)
        if (strstr(name, seeing[index])) run_waiting();
}

static void note_timer(void) { waiting_count = 0; }

static void postpone(Launch launch) {
    if (waiting_count == MOST_WAITING) run_waiting();
    const char *parameter = launch.module->data + launch.module->bytes;
    for (int at = 0; *parameter != ')'; at++) {
        size_t length = strcspn(++parameter, ",)");
        bool is_wide = memchr(parameter, '*', length) || memmem(parameter, length, "long", 4) ||
                       memmem(parameter, length, "double", 6) || memmem(parameter, length, "word", 4);
        REQUIRE(at < MOST_ARGUMENTS);
        memcpy(&waiting[waiting_count].values[at], launch.arguments[at], is_wide ? 8 : 4);
        parameter += length;
    }
    waiting[waiting_count++].launch = launch;
}

// This device dislikes large blocks, which no description tells the cost model.
static size_t start(Launch launch) {
    if (!launch.is_captured && !is_copy(launch.module)) postpone(launch);
    size_t dislike = has_fault("changed-taste") ? BLOCK_THREADS - launch.threads : launch.threads;
    return 2000 + (size_t)launch.blocks * launch.threads / 64 + 25 * dislike;
}
