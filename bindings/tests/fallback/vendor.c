/* Stands in for cuFFT, or with HIPFFT or ROCFFT defined for those. It computes nothing, and notes
 * each call. NAME is how it signs. Its hipFFT calls itself and rocFFT, as the real one does. */
#include "journal.h"
#include <stdlib.h>

#ifdef ROCFFT
/* Aborts at a handle of fftune's, which is no address. */
static void own(const long *object) {
  if (object && *object != 42) abort();
}

static int create(long **object) { return *object = malloc(sizeof **object), **object = 42, 0; }

int rocfft_setup(void) { return journal("setup"), 0; }
int rocfft_cleanup(void) { return journal("cleanup"), 0; }
int rocfft_field_create(long **field) { return journal("field"), create(field); }
int rocfft_plan_description_create(long **description) { return create(description); }
int rocfft_plan_description_destroy(long *description) { return own(description), 0; }
int rocfft_execution_info_create(long **info) { return create(info); }
int rocfft_execution_info_destroy(long *info) { return own(info), 0; }
int rocfft_plan_destroy(long *plan) { return own(plan), journal("destroy"), 0; }

int rocfft_plan_description_set_scale_factor(long *description, double scale) {
  return own(description), journal("scale %g", scale), 0;
}

int rocfft_plan_description_set_data_layout(long *description, int itype, int otype, size_t *ioffsets,
                                            size_t *ooffsets, size_t irank, size_t *istrides, size_t idist,
                                            size_t orank, size_t *ostrides, size_t odist) {
  own(description);
  if (irank) journal("layout %d,%d %zu*%zu/%zu", itype, otype, irank, istrides[0], idist);
  return (ioffsets && *ioffsets) || (ooffsets && *ooffsets) ? 7 : 0;
}

int rocfft_plan_description_add_infield(long *description, long *field) {
  return own(description), own(field), journal("infield"), 0;
}

int rocfft_plan_create(long **plan, int placement, int type, int precision, size_t rank, size_t *lengths,
                       size_t batch, long *description) {
  own(description);
  return journal("plan %zu*%zu precision %d", lengths[0], batch, precision), create(plan);
}

int rocfft_plan_get_work_buffer_size(long *plan, size_t *bytes) {
  return own(plan), *bytes = vendors_work_bytes, 0;
}

int rocfft_execution_info_set_stream(long *info, void *stream) {
  if (stream) journal("stream");
  return own(info), 0;
}

int rocfft_execution_info_set_work_buffer(long *info, void *work, size_t bytes) {
  return own(info), vendors_work = work, bytes < vendors_work_bytes;
}

int rocfft_execution_info_set_load_callback(long *info, void **functions, void **data, size_t bytes) {
  return own(info), journal(functions ? "callback" : "no callback"), 0;
}

int rocfft_execute(long *plan, void **input, void **output, long *info) {
  vendors_buffers[0] = input[0], vendors_buffers[1] = output ? output[0] : NULL;
  return own(plan), own(info), journal("execute"), 0;
}

#else

#ifdef HIPFFT
#define FFT(name) hipfft##name
typedef size_t handle;
int rocfft_plan_destroy(void *);
int rocfft_plan_create(void **, int, int, int, size_t, size_t *, size_t, void *);
#else
#define FFT(name) cufft##name
typedef int handle;
#endif
typedef long long wide;

static handle last;

/* INVALID_PLAN for a handle of fftune's. */
#define CALL(plan, ...) (journal(__VA_ARGS__), plan < 1 || plan > last)

int FFT(Create)(handle *plan) { return journal(NAME), *plan = ++last, 0; }
int FFT(Destroy)(handle plan) { return CALL(plan, "destroy"); }
int FFT(SetAutoAllocation)(handle plan, int is_on) { return CALL(plan, "allocate %d", is_on); }
int FFT(SetStream)(handle plan, void *stream) { return CALL(plan, "stream"); }
int FFT(SetWorkArea)(handle plan, void *work) { return vendors_work = work, CALL(plan, "work"); }
int FFT(GetSize)(handle plan, size_t *bytes) { return *bytes = vendors_work_bytes, plan > last; }
int FFT(ExtPlanScaleFactor)(handle plan, double scale) { return CALL(plan, "scale %g", scale); }
int FFT(XtSetGPUs)(handle plan, int count, int *devices) { return CALL(plan, "%d GPUs", count); }
int FFT(XtFree)(void *descriptor) { return journal("free"), 0; }
int FFT(MpAttachComm)(handle plan, int kind, void *communicator) { return CALL(plan, "attach"); }

int FFT(SetPlanPropertyInt64)(handle plan, int property, wide value) {
  return CALL(plan, "property %d=%lld", property, value);
}

int FFT(XtSetCallback)(handle plan, void **functions, int kind, void **data) {
  return CALL(plan, "callback %d", kind);
}

/* NVJITLINK_FAILURE, as a status that only the vendor gives. */
int FFT(XtSetJITCallback)(handle plan, char *symbol, void *code, size_t bytes, int kind, void **data) {
  return CALL(plan, "compile %s", symbol) ? 1 : bytes ? 0 : 19;
}

int FFT(MakePlanMany64)(handle plan, int rank, wide *n, wide *inembed, wide istride, wide idist, wide *onembed,
                        wide ostride, wide odist, int type, wide batch, size_t *bytes) {
#ifdef HIPFFT
  void *inner;
  size_t length = n[0];
  if (rocfft_plan_create(&inner, 0, 0, 0, 1, &length, batch, NULL) || rocfft_plan_destroy(inner)) return 5;
#endif
  *bytes = vendors_work_bytes;
  return CALL(plan, "make %lld*%lld %#x %lld/%lld", n[0], batch, type, inembed ? istride : 0, inembed ? idist : 0);
}

int FFT(MakePlan1d)(handle plan, int n, int type, int batch, size_t *bytes) {
  return FFT(MakePlanMany64)(plan, 1, &(wide){n}, NULL, 1, 0, NULL, 1, 0, type, batch, bytes);
}

int FFT(XtMakePlanMany)(handle plan, int rank, wide *n, wide *inembed, wide istride, wide idist, int itype,
                        wide *onembed, wide ostride, wide odist, int otype, wide batch, size_t *bytes, int type) {
  return *bytes = vendors_work_bytes, CALL(plan, "make %lld*%lld of %d,%d,%d", n[0], batch, itype, otype, type);
}

int FFT(XtGetSizeMany)(handle plan, int rank, wide *n, wide *inembed, wide istride, wide idist, int itype,
                       wide *onembed, wide ostride, wide odist, int otype, wide batch, size_t *bytes, int type) {
  return *bytes = vendors_work_bytes, CALL(plan, "size");
}

int FFT(XtExec)(handle plan, void *input, void *output, int direction) {
  return CALL(plan, "execute %d", direction);
}

int FFT(ExecC2C)(handle plan, void *input, void *output, int direction) {
  return FFT(XtExec)(plan, input, output, direction);
}
#endif
