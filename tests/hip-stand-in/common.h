// What all stand-ins for the HIP library have in common. They are for tests only.
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <hip/hiprtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if HIP_VERSION_MAJOR >= 7
typedef const void *HostSource;
#else
typedef void *HostSource;
#endif

enum { SHARED_BYTES = 64 << 10, BLOCK_THREADS = 1024, WAVEFRONT = 64 };

struct _hiprtcProgram {
    char *source, *log, *code;
    size_t log_bytes, code_bytes;
};

static const char *architecture_option(int count, const char **options) {
    const char *name = "--offload-arch=";
    for (int index = 0; index < count; index++)
        if (!strncmp(options[index], name, strlen(name))) return options[index] + strlen(name);
    return "";
}

// The limits of an Instinct card, whatever lies behind the stand-in.
static hipError_t limit(int *value, hipDeviceAttribute_t attribute, int compute_units) {
    switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount: *value = compute_units; break;
    case hipDeviceAttributeWarpSize: *value = WAVEFRONT; break;
    case hipDeviceAttributeMaxThreadsPerBlock: *value = BLOCK_THREADS; break;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: *value = 2048; break;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = SHARED_BYTES; break;
    case hipDeviceAttributeL2CacheSize: *value = 8 << 20; break;
    case hipDeviceAttributeClockRate: *value = 1700000; break;
    case hipDeviceAttributeMemoryClockRate: *value = 1600000; break;
    case hipDeviceAttributeMemoryBusWidth: *value = 4096; break;
    default: return hipErrorInvalidValue;
    }
    return hipSuccess;
}

static int release = HIP_VERSION;

hipError_t hipRuntimeGetVersion(int *version) {
    *version = release;
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t error) {
    return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "hipErrorUnknown";
}

const char *hiprtcGetErrorString(hiprtcResult result) {
    return result == HIPRTC_ERROR_COMPILATION ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR";
}

hiprtcResult hiprtcVersion(int *major, int *minor) {
    *major = *minor = 0;
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *program, const char *source, const char *name,
                                 int header_count, const char **headers, const char **names) {
    *program = calloc(1, sizeof **program);
    (*program)->source = strdup(source);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *program) {
    free((*program)->source);
    free((*program)->log);
    free((*program)->code);
    free(*program);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t *bytes) {
    *bytes = program->log_bytes;
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char *log) {
    memcpy(log, program->log, program->log_bytes);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t *bytes) {
    *bytes = program->code_bytes;
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char *code) {
    memcpy(code, program->code, program->code_bytes);
    return HIPRTC_SUCCESS;
}

// Declines to list architectures, so that a real comgr on this machine is not asked instead.
int amd_comgr_get_isa_count(size_t *count) { return 1; }
