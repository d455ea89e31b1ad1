/* What reaches the vendors' stand-ins, and in which order. With HIPFFT defined, through hipFFT's calls.
 * It runs on the stand-in for HIP, because nothing falls back on cpu. */
#include "../support.h"
#include "journal.h"
#include <dlfcn.h>
#include <rocfft/rocfft.h>
#include <stdarg.h>

#ifdef HIPFFT
#include <hipfft/hipfftXt.h>
#define FFT(name) hipfft##name
#define IS(name) HIPFFT_##name
#define DATA(name) HIP_##name
#define VENDOR "hipFFT;"
#define INNER(plan) "plan " plan " precision 0;destroy;"
#else
#include <cufftXt.h>
#define FFT(name) cufft##name
#define IS(name) CUFFT_##name
#define DATA(name) CUDA_##name
#define VENDOR "cuFFT;"
#define INNER(plan)
#endif

int hipInit(unsigned), hipMalloc(void **, size_t), hipStreamCreateWithFlags(void **, unsigned);
int hipStreamBeginCapture(void *, int), hipStreamEndCapture(void *, void **), hipStreamDestroy(void *);
int hipGraphInstantiateWithFlags(void **, void *, unsigned long long), hipGraphDestroy(void *);
int hipGraphExecDestroy(void *);
char *stand_in_take_log(void);
long stand_in_used_allocations(size_t);
void stand_in_imitate(int, int);

/* Too long for one kernel, so that in place it needs a work area. */
enum { LONG = 1 << 16 };

size_t vendors_work_bytes;
void *vendors_work, *vendors_buffers[2];
static char calls[1000];
static void *data, *stream, *functions[] = {calls};

void journal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsprintf(calls + strlen(calls), format, arguments);
  strcat(calls, ";");
  va_end(arguments);
}

/* Whether exactly these calls were made since the last time. */
static int vendor_got(const char *expected) {
  int is_same = !strcmp(calls, expected);
  if (!is_same) printf("the vendor got: %s\n", calls);
  return calls[0] = 0, is_same;
}

/* The arguments of XtMakePlanMany and XtGetSizeMany for types that fftune lacks. */
#define MIXED(bytes) 1, &(long long){64}, 0, 1, 1, DATA(C_32F), 0, 1, 1, DATA(C_64F), 3, bytes, DATA(C_64F)

static void each_handle_goes_its_own_way(void) {
  FFT(Handle) ours, theirs;
  size_t bytes = 0;
  vendors_work_bytes = 123;
  OK(FFT(Plan1d)(&ours, 64, IS(C2C), 3));
  OK(FFT(Create)(&theirs));
  OK(FFT(SetAutoAllocation)(theirs, 0));
  OK(FFT(SetStream)(theirs, stream));
  EXPECT(vendor_got(""));
  OK(FFT(XtMakePlanMany)(theirs, MIXED(&bytes)));
  OK(FFT(SetWorkArea)(theirs, data));
  EXPECT(bytes == 123 && vendors_work == data);
  OK(FFT(XtExec)(theirs, data, data, 1));
  OK(FFT(ExecC2C)(ours, data, data, -1));
  OK(FFT(Destroy)(theirs));
  OK(FFT(Destroy)(ours));
  EXPECT(vendor_got(VENDOR "allocate 0;stream;make 64*3 of 4,5,5;work;execute 1;destroy;"));
}

static void a_made_plan_is_replayed_for_a_callback(void) {
  FFT(Handle) plan;
  int n = 64;
  OK(FFT(Create)(&plan));
#ifdef HIPFFT
  OK(hipfftExtPlanScaleFactor(plan, 0.5));
#define SETTING "scale 0.5;"
#else
  OK(cufftSetPlanPropertyInt64(plan, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, 1));
#define SETTING "property 1=1;"
#endif
  vendors_work_bytes = 0;
  OK(FFT(MakePlanMany)(plan, 1, &n, &n, 1, 64, &n, 1, 64, IS(C2C), 3, NULL));
  n = 0;
  OK(FFT(SetStream)(plan, stream));
  OK(FFT(XtSetCallback)(plan, functions, IS(CB_ST_COMPLEX), NULL));
  OK(FFT(ExecC2C)(plan, data, data, -1));
  OK(FFT(Destroy)(plan));
  EXPECT(vendor_got(VENDOR SETTING INNER("64*3") "make 64*3 0x29 1/64;stream;callback 4;execute -1;destroy;"));
}

static void the_callers_work_area_is_passed_on_if_large_enough(void) {
  for (size_t excess = 0; excess < 2; ++excess) {
    FFT(Handle) plan;
    size_t bytes = 0;
    OK(FFT(Create)(&plan));
    OK(FFT(SetAutoAllocation)(plan, 0));
    OK(FFT(MakePlan1d)(plan, LONG, IS(C2C), 1, &bytes));
    OK(FFT(SetWorkArea)(plan, data));
    vendors_work_bytes = bytes + excess, vendors_work = NULL;
    OK(FFT(XtSetCallback)(plan, functions, IS(CB_LD_COMPLEX), NULL));
    EXPECT(vendors_work && (vendors_work == data) == !excess);
    OK(FFT(SetWorkArea)(plan, data));
    EXPECT((vendors_work == data) == !excess);
    /* Now the caller knows the vendor's figure. */
    OK(FFT(GetSize)(plan, &bytes));
    OK(FFT(SetWorkArea)(plan, data));
    EXPECT(bytes == vendors_work_bytes && vendors_work == data);
    OK(FFT(Destroy)(plan));
    calls[0] = 0;
  }
}

static void the_vendor_answers_for_itself_but_not_for_mistakes(void) {
  FFT(Handle) plan;
  size_t bytes = 0;
  vendors_work_bytes = 77;
  EXPECT(FFT(Plan1d)(&plan, 0, IS(C2C), 1) == IS(INVALID_SIZE));
  OK(FFT(Create)(&plan));
  OK(FFT(XtGetSizeMany)(plan, MIXED(&bytes)));
  OK(FFT(SetStream)(plan, stream));
  EXPECT(bytes == 77 && vendor_got(VENDOR "size;destroy;"));
  EXPECT(FFT(XtSetJITCallback)(plan, "load", functions, 0, IS(CB_LD_COMPLEX), NULL) == 19);
  OK(FFT(XtSetGPUs)(plan, 2, (int[]){0, 1}));
  OK(FFT(MakePlan1d)(plan, 8, IS(Z2Z), 5, &bytes));
  OK(FFT(Destroy)(plan));
  EXPECT(vendor_got(VENDOR "stream;compile load;2 GPUs;" INNER("8*5") "make 8*5 0x69 0/0;destroy;"));
}

static void an_area_sized_by_our_estimate_is_not_trusted(void) {
  FFT(Handle) plan;
  size_t bytes = 0;
  OK(FFT(Estimate1d)(64, IS(C2C), 3, &bytes));
  vendors_work_bytes = bytes + 1, vendors_work = NULL;
  OK(FFT(Create)(&plan));
  OK(FFT(XtSetJITCallback)(plan, "load", functions, 1, IS(CB_LD_COMPLEX), NULL));
  OK(FFT(MakePlan1d)(plan, 64, IS(C2C), 3, &(size_t){0}));
  OK(FFT(SetWorkArea)(plan, data));
  EXPECT(vendors_work && vendors_work != data);
  calls[0] = 0;
}

static int waits_at_execution(FFT(Handle) plan, void *on) {
  OK(FFT(SetStream)(plan, on));
  free(stand_in_take_log());
  OK(FFT(ExecC2C)(plan, data, data, -1));
  return strstr(stand_in_take_log(), "hipStreamWaitEvent") != NULL;
}

static void streams_take_turns_with_a_work_area(void) {
  FFT(Handle) with_work, without;
  void *other, *graph;
  OK(hipStreamCreateWithFlags(&other, 1));
  OK(FFT(Plan1d)(&with_work, LONG, IS(C2C), 1));
  OK(FFT(Plan1d)(&without, 64, IS(C2C), 3));
  EXPECT(!waits_at_execution(without, stream) && !waits_at_execution(without, other));
  EXPECT(!waits_at_execution(with_work, other) && !waits_at_execution(with_work, other));
  OK(hipStreamDestroy(other));
  EXPECT(waits_at_execution(with_work, NULL));
  OK(hipStreamBeginCapture(stream, 0));
  EXPECT(!waits_at_execution(with_work, stream));
  OK(hipStreamEndCapture(stream, &graph));
  EXPECT(waits_at_execution(with_work, stream));
}

/* An instantiated graph of two executions, whose template is destroyed. */
static void *captured_twice(FFT(Handle) plan) {
  void *graph, *instance;
  OK(FFT(SetStream)(plan, stream));
  OK(hipStreamBeginCapture(stream, 0));
  for (int sign = -1; sign <= 1; sign += 2) OK(FFT(ExecC2C)(plan, data, data, sign));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiateWithFlags(&instance, graph, 0));
  OK(hipGraphDestroy(graph));
  return instance;
}

static void each_graph_has_a_work_area_for_as_long_as_it_exists(void) {
  FFT(Handle) plan;
  size_t bytes;
  stand_in_imitate(6, 4);
  OK(FFT(Plan1d)(&plan, LONG, IS(C2C), 1));
  OK(FFT(GetSize)(plan, &bytes));
  long others = stand_in_used_allocations(bytes);
  void *first = captured_twice(plan), *second = captured_twice(plan);
  EXPECT(stand_in_used_allocations(bytes) == others + 2);
  for (int again = 0; again < 5; ++again) OK(hipGraphExecDestroy(first)), first = captured_twice(plan);
  EXPECT(stand_in_used_allocations(bytes) == others + 2);
  OK(hipGraphExecDestroy(first));
  OK(FFT(Destroy)(plan));
  EXPECT(stand_in_used_allocations(bytes) == others + 1);
  OK(hipGraphExecDestroy(second));
  OK(FFT(Plan1d)(&plan, 64, IS(C2C), 3));
  EXPECT(stand_in_used_allocations(bytes) == others);
}

/* HIP's one wait that spoils no capture is to free something. */
static void destroying_waits_for_the_callers_work_area(void) {
  void *area, *graph;
  OK(hipMalloc(&area, 8 * LONG));
  for (int runs = 0; runs < 2; ++runs) {
    FFT(Handle) plan;
    OK(FFT(Create)(&plan));
    OK(FFT(SetAutoAllocation)(plan, 0));
    OK(FFT(MakePlan1d)(plan, LONG, IS(C2C), 1, NULL));
    OK(FFT(SetWorkArea)(plan, area));
    if (runs) OK(FFT(ExecC2C)(plan, data, data, -1));
    OK(hipStreamBeginCapture(stream, 0));
    free(stand_in_take_log());
    OK(FFT(Destroy)(plan));
    EXPECT((strstr(stand_in_take_log(), "hipFree") != NULL) == runs);
    OK(hipStreamEndCapture(stream, &graph));
  }
}

#ifdef HIPFFT
static rocfft_status create(rocfft_plan *plan, rocfft_precision precision, rocfft_plan_description description) {
  return rocfft_plan_create(plan, rocfft_placement_inplace, rocfft_transform_type_complex_forward, precision, 1,
                            &(size_t){64}, 3, description);
}

static void rocfft_gets_overlapping_items_and_fields(void) {
  rocfft_plan plan;
  rocfft_plan_description description;
  rocfft_field field;
  size_t bytes = 0;
  OK(rocfft_plan_description_create(&description));
  OK(rocfft_plan_description_set_data_layout(description, 0, 5, 0, 0, 1, &(size_t){2}, 100, 0, 0, 0));
  OK(create(&plan, rocfft_precision_double, description));
  OK(rocfft_plan_get_work_buffer_size(plan, &bytes));
  OK(rocfft_execute(plan, &data, NULL, NULL));
  OK(rocfft_plan_destroy(plan));
  EXPECT(bytes == vendors_work_bytes && vendor_got("setup;layout 0,5 1*2/100;plan 64*3 precision 1;execute;destroy;"));

  OK(rocfft_field_create(&field));
  OK(rocfft_plan_description_add_infield(description, field));
  OK(rocfft_plan_description_set_scale_factor(description, 2));
  OK(create(&plan, rocfft_precision_single, description));
  EXPECT(vendor_got("field;layout 0,5 1*2/100;infield;scale 2;plan 64*3 precision 0;"));
}

/* The stand-in refuses offsets, as some releases do. Others ignore them. */
static void rocfft_gets_pointers_to_the_first_elements(void) {
  rocfft_plan plan;
  rocfft_plan_description description;
  rocfft_execution_info info;
  char *input = data, *output = input + 8 * LONG / 2;
  vendors_work_bytes = 0;
  OK(rocfft_execution_info_create(&info));
  OK(rocfft_execution_info_set_load_callback(info, functions, NULL, 0));
  OK(rocfft_plan_description_create(&description));
  OK(rocfft_plan_description_set_data_layout(description, 2, 3, &(size_t){6}, &(size_t){3}, 0, 0, 0, 0, 0, 0));
  for (int apart = 0; apart < 2; ++apart) {
    OK(rocfft_plan_create(&plan, apart, rocfft_transform_type_real_forward, rocfft_precision_double, 1, &(size_t){64},
                          3, description));
    OK(rocfft_execute(plan, (void **)&input, apart ? (void **)&output : NULL, info));
    EXPECT(vendors_buffers[0] == input + 48 && vendors_buffers[1] == (apart ? output + 48 : NULL));
  }
  /* Overlapping items make the whole plan rocFFT's. */
  OK(rocfft_plan_description_set_data_layout(description, 0, 0, &(size_t){5}, 0, 1, &(size_t){2}, 100, 0, 0, 0));
  OK(create(&plan, rocfft_precision_half, description));
  OK(rocfft_execute(plan, (void **)&input, NULL, NULL));
  EXPECT(vendors_buffers[0] == input + 20);
  calls[0] = 0;
}

static void rocfft_gets_the_executions_that_have_a_callback(void) {
  rocfft_plan plan;
  rocfft_execution_info info;
  vendors_work_bytes = 100;
  OK(create(&plan, rocfft_precision_single, NULL));
  OK(rocfft_execution_info_create(&info));
  OK(rocfft_execution_info_set_stream(info, stream));
  OK(rocfft_execution_info_set_load_callback(info, functions, NULL, 0));
  for (size_t bytes = 99; bytes <= 100; ++bytes) {
    OK(rocfft_execution_info_set_work_buffer(info, data, bytes));
    OK(rocfft_execute(plan, &data, NULL, info));
    EXPECT((vendors_work == data) == (bytes == 100));
  }
  OK(rocfft_execution_info_set_load_callback(info, NULL, NULL, 0));
  OK(rocfft_execute(plan, &data, NULL, info));
  OK(rocfft_plan_destroy(plan));
  OK(rocfft_cleanup());
  EXPECT(vendor_got("callback;plan 64*3 precision 0;stream;execute;stream;execute;no callback;destroy;cleanup;"));
}
#else
static void a_caller_with_its_own_cufft_gets_that(void) {
  int (*plan_with_a_callback)(void) = dlsym(dlopen("module.so", RTLD_NOW), "plan_with_a_callback");
  OK(plan_with_a_callback());
  EXPECT(vendor_got("static;callback 0;destroy;"));
}

static void cufft_mp_makes_all_later_handles(void) {
  cufftHandle before, after;
  OK(cufftPlan1d(&before, 64, CUFFT_C2C, 3));
  int (*attach)(cufftHandle, int, void *) = dlsym(dlopen("libcufftMp.so.11", RTLD_NOW), "cufftMpAttachComm");
  OK(cufftCreate(&after));
  OK(attach(after, 0, NULL));
  OK(cufftExecC2C(after, data, data, 1));
  OK(cufftExecC2C(before, data, data, -1));
  OK(cufftDestroy(before));
  OK(cufftDestroy(after));
  EXPECT(vendor_got("cuFFTMp;attach;execute 1;destroy;"));
}
#endif

static void nothing_is_handed_over(void) {
  FFT(Handle) plan;
  rocfft_field field;
  size_t bytes;
  OK(FFT(Create)(&plan));
  EXPECT(FFT(XtMakePlanMany)(plan, MIXED(&bytes)) == IS(NOT_SUPPORTED));
  EXPECT(FFT(XtSetCallback)(plan, functions, IS(CB_LD_COMPLEX), NULL) == IS(NOT_SUPPORTED));
  EXPECT(rocfft_field_create(&field) == rocfft_status_failure);
  EXPECT(vendor_got(""));
}

/* As on a node with no compiler. */
static void a_plan_that_cannot_be_compiled_is_handed_over(void) {
  FFT(Handle) plan;
  OK(FFT(Plan1d)(&plan, 30, IS(C2C), 2));
  OK(FFT(ExecC2C)(plan, data, data, 1));
  EXPECT(vendor_got(VENDOR INNER("30*2") "make 30*2 0x29 0/0;execute 1;"));
}

int main(int count, char **words) {
  if (count > 1 && !strcmp(words[1], "refused")) return nothing_is_handed_over(), report();
  if (count > 1) return a_plan_that_cannot_be_compiled_is_handed_over(), report();
  OK(hipInit(0));
  OK(hipMalloc(&data, 8 * LONG));
  OK(hipStreamCreateWithFlags(&stream, 1));
  each_handle_goes_its_own_way();
  a_made_plan_is_replayed_for_a_callback();
  the_callers_work_area_is_passed_on_if_large_enough();
  the_vendor_answers_for_itself_but_not_for_mistakes();
  an_area_sized_by_our_estimate_is_not_trusted();
  streams_take_turns_with_a_work_area();
  each_graph_has_a_work_area_for_as_long_as_it_exists();
  destroying_waits_for_the_callers_work_area();
#ifdef HIPFFT
  rocfft_gets_overlapping_items_and_fields();
  rocfft_gets_pointers_to_the_first_elements();
  rocfft_gets_the_executions_that_have_a_callback();
#else
  a_caller_with_its_own_cufft_gets_that();
  cufft_mp_makes_all_later_handles();
#endif
  return report();
}
