/* The cuFFT interface, through our header or the real one. With HIPFFT defined, hipFFT's. */
#include "support.h"

#ifdef HIPFFT
#include <hipfft.h>
#include <hipfft/hipfftXt.h>
#define IS_HIPFFT 1
#define NO_PLAN NULL
#define FFT(name) hipfft##name
#define IS(name) HIPFFT_##name
#define DATA(name) HIP_##name
#else
#include <cufftXt.h>
#define IS_HIPFFT 0
#define NO_PLAN CUFFT_PLAN_NULL
#define FFT(name) cufft##name
#define IS(name) CUFFT_##name
#define DATA(name) CUDA_##name
#endif

static void *one_plan_serves_both_placements_and_directions(void *thread) {
  array input = packed(10, 6, 1, 1, 0, 0), output = input;
  allocate(&input), allocate(&output);
  array *target = (size_t)thread % 2 ? &input : &output;
  FFT(Handle) plan;
  OK(FFT(Plan2d)(&plan, 6, 10, IS(C2C)));
  for (int sign = -1; sign <= 1; sign += 2) {
    double complex *expected = dft(&input, randomize(&input), &output, sign);
    OK(FFT(ExecC2C)(plan, input.planes[0], target->planes[0], sign));
    EXPECT(holds(target, expected, 1));
  }
  OK(FFT(Destroy)(plan));
  return NULL;
}

static void real_rows_are_padded_in_place_only(void) {
  FFT(Handle) forward, inverse;
  OK(FFT(Plan3d)(&forward, 3, 4, 10, IS(D2Z)));
  OK(FFT(Plan3d)(&inverse, 3, 4, 10, IS(Z2D)));
  for (int in_place = 0; in_place < 2; ++in_place) {
    array real = packed(10, 4, 3, 1, 1, 1), hermitian = packed(6, 4, 3, 1, 0, 1);
    allocate(&real), allocate(&hermitian);
    if (in_place) real.planes[0] = hermitian.planes[0], real.strides[1] = 12, real.strides[2] = 48;
    double complex *values = randomize(&real);
    OK(FFT(ExecD2Z)(forward, real.planes[0], hermitian.planes[0]));
    EXPECT(holds(&hermitian, dft(&real, values, &hermitian, -1), 1));
    OK(FFT(ExecZ2D)(inverse, hermitian.planes[0], real.planes[0]));
    EXPECT(holds(&real, values, 120));
  }
  OK(FFT(Destroy)(forward));
  OK(FFT(Destroy)(inverse));
}

/* Each call that takes the advanced layout, with a work area and a stream of the caller's. */
static void embedded_arrays(void) {
  int n[] = {3, 4, 5}, inembed[] = {99, 6, 7}, onembed[] = {3, 4, 5};
  long long n64[] = {3, 4, 5}, inembed64[] = {99, 6, 7}, onembed64[] = {3, 4, 5};
  array input = {{5, 4, 3, 2}, {2, 14, 84, 300}, 0, 0, 0, 1, {NULL, NULL}};
  array output = {{5, 4, 3, 2}, {2, 10, 40, 1}, 0, 0, 0, 1, {NULL, NULL}};
  allocate(&input), allocate(&output);
  for (int form = 0; form < 4; ++form) {
    FFT(Handle) plan;
    size_t foreseen = 1, made = 2, reported = 3;
    if (form == 0) {
      OK(FFT(EstimateMany)(3, n, inembed, 2, 300, onembed, 2, 1, IS(Z2Z), 2, &foreseen));
      OK(FFT(PlanMany)(&plan, 3, n, inembed, 2, 300, onembed, 2, 1, IS(Z2Z), 2));
      made = foreseen;
    } else {
      OK(FFT(Create)(&plan));
      OK(FFT(SetAutoAllocation)(plan, 0));
    }
    if (form == 1) {
      OK(FFT(GetSizeMany)(plan, 3, n, inembed, 2, 300, onembed, 2, 1, IS(Z2Z), 2, &foreseen));
      OK(FFT(MakePlanMany)(plan, 3, n, inembed, 2, 300, onembed, 2, 1, IS(Z2Z), 2, &made));
    } else if (form == 2) {
      OK(FFT(GetSizeMany64)(plan, 3, n64, inembed64, 2, 300, onembed64, 2, 1, IS(Z2Z), 2, &foreseen));
      OK(FFT(MakePlanMany64)(plan, 3, n64, inembed64, 2, 300, onembed64, 2, 1, IS(Z2Z), 2, &made));
    } else if (form == 3) {
      OK(FFT(XtGetSizeMany)(plan, 3, n64, inembed64, 2, 300, DATA(C_64F), onembed64, 2, 1, DATA(C_64F), 2,
                            &foreseen, DATA(C_64F)));
      OK(FFT(XtMakePlanMany)(plan, 3, n64, inembed64, 2, 300, DATA(C_64F), onembed64, 2, 1, DATA(C_64F), 2,
                             &made, DATA(C_64F)));
    }
    OK(FFT(GetSize)(plan, &reported));
    EXPECT(foreseen == made && made == reported);
    OK(FFT(SetWorkArea)(plan, made ? device_alloc(made) : NULL));
    OK(FFT(SetStream)(plan, new_stream()));
    double complex *expected = dft(&input, randomize(&input), &output, 1);
    OK(form < 3 ? FFT(ExecZ2Z)(plan, input.planes[0], output.planes[0], 1)
                : FFT(XtExec)(plan, input.planes[0], output.planes[0], 1));
    EXPECT(holds(&output, expected, 1));
    array in_place = output;
    in_place.planes[0] = input.planes[0];
    OK(FFT(XtExec)(plan, input.planes[0], input.planes[0], 1));
    EXPECT(holds(&in_place, expected, 1));
    OK(FFT(Destroy)(plan));
  }
}

/* Unpadded real rows, as JAX and CuPy describe them. */
static void an_unlikely_placement_costs_no_work_area(void) {
  int n[] = {1 << 10}, halved[] = {(1 << 9) + 1};
  size_t embedded = 1, plain = 2;
  FFT(Handle) plan;
  OK(FFT(Create)(&plan));
  OK(FFT(MakePlanMany)(plan, 1, n, n, 1, *n, halved, 1, *halved, IS(R2C), 500, &embedded));
  OK(FFT(Estimate1d)(*n, IS(R2C), 500, &plain));
  EXPECT(embedded == plain);
}

static void null_embeddings_mean_packed(void) {
  long long n = 14;
  size_t work_bytes;
  array real = packed(14, 1, 1, 3, 1, 0), hermitian = packed(8, 1, 1, 3, 0, 0);
  allocate(&real), allocate(&hermitian);
  double complex *values = randomize(&real);
  double scale = 14;
  FFT(Handle) forward, inverse;
  OK(FFT(Create)(&forward));
  OK(FFT(XtMakePlanMany)(forward, 1, &n, NULL, 7, 1, DATA(R_32F), NULL, 7, 1, DATA(C_32F), 3, &work_bytes, DATA(C_32F)));
  OK(FFT(ExecR2C)(forward, real.planes[0], hermitian.planes[0]));
  EXPECT(holds(&hermitian, dft(&real, values, &hermitian, -1), 1));
  OK(FFT(Create)(&inverse));
#ifdef HIPFFT
  OK(hipfftExtPlanScaleFactor(inverse, 0.5));
  scale = 7;
#endif
  OK(FFT(MakePlan1d)(inverse, 14, IS(C2R), 3, &work_bytes));
  OK(FFT(ExecC2R)(inverse, hermitian.planes[0], real.planes[0]));
  EXPECT(holds(&real, values, scale));
}

static void half_types_are_served(int is_bf16) {
  long long n = HALF_LENGTH;
  size_t bytes;
  int real = is_bf16 ? DATA(R_16BF) : DATA(R_16F), pair = is_bf16 ? DATA(C_16BF) : DATA(C_16F);
  void *signal = upload_halves(half_signal, HALF_LENGTH, is_bf16), *spectrum = device_alloc(16);
  FFT(Handle) forward, inverse, widening;
  OK(FFT(Create)(&forward));
  OK(FFT(XtMakePlanMany)(forward, 1, &n, 0, 1, 1, real, 0, 1, 1, pair, 1, &bytes, pair));
  OK(FFT(XtExec)(forward, signal, spectrum, -1));
  EXPECT(holds_halves(spectrum, half_spectrum, 8, 1, is_bf16));
  EXPECT(FFT(ExecR2C)(forward, signal, spectrum) == IS(INVALID_TYPE));

  array single = packed(HALF_LENGTH, 1, 1, 1, 1, 0);
  allocate(&single);
  OK(FFT(Create)(&widening));
  OK(FFT(XtMakePlanMany)(widening, 1, &n, 0, 1, 1, pair, 0, 1, 1, DATA(R_32F), 1, &bytes, DATA(C_32F)));
  OK(FFT(XtExec)(widening, upload_halves(half_spectrum, 8, is_bf16), single.planes[0], 1));
  EXPECT(holds(&single, (double complex[]){3, 1, 1, 1, 1, 1}, HALF_LENGTH));

  OK(FFT(Create)(&inverse));
  OK(FFT(XtMakePlanMany)(inverse, 1, &n, 0, 1, 1, pair, 0, 1, 1, real, 1, &bytes, pair));
  OK(FFT(XtExec)(inverse, spectrum, spectrum, 1));
  EXPECT(holds_halves(spectrum, half_signal, HALF_LENGTH, HALF_LENGTH, is_bf16));
}

/* Too large to keep its input intact without a work area. */
static void work_sizes_agree_and_are_enforced(void) {
  size_t sizes[6] = {1, 2, 3, 4, 5, 6};
  FFT(Handle) plane, volume;
  OK(FFT(Create)(&plane));
  OK(FFT(Create)(&volume));
  OK(FFT(SetAutoAllocation)(plane, 0));
  OK(FFT(Estimate2d)(1024, 512, IS(C2R), sizes));
  OK(FFT(GetSize2d)(plane, 1024, 512, IS(C2R), sizes + 1));
  OK(FFT(MakePlan2d)(plane, 1024, 512, IS(C2R), sizes + 2));
  OK(FFT(Estimate3d)(3, 4, 10, IS(Z2D), sizes + 3));
  OK(FFT(GetSize3d)(volume, 3, 4, 10, IS(Z2D), sizes + 4));
  OK(FFT(MakePlan3d)(volume, 3, 4, 10, IS(Z2D), sizes + 5));
  EXPECT(sizes[0] == sizes[1] && sizes[1] == sizes[2] && sizes[3] == sizes[4] && sizes[4] == sizes[5]);
  EXPECT(FFT(ExecC2R)(plane, device_alloc(8 * 257 * 1024), device_alloc(4 * 512 * 1024)) ==
         (sizes[2] && !IS_HIPFFT ? IS(NO_WORKSPACE) : IS(SUCCESS)));
  OK(FFT(Estimate1d)(1 << 22, IS(C2C), 2, sizes));
  OK(FFT(GetSize1d)(plane, 1 << 22, IS(C2C), 2, sizes + 1));
  EXPECT(sizes[0] == sizes[1]);
}

static void mistakes_have_their_own_status(void) {
  FFT(Handle) plan;
  void *data = device_alloc(256);
  long long n[] = {8, 8, 8, 8};
  size_t bytes;
  int devices[] = {0, 1};
  EXPECT(FFT(Plan1d)(NULL, 8, IS(C2C), 1) == IS(INVALID_VALUE));
  EXPECT(FFT(Plan1d)(&plan, 0, IS(C2C), 1) == IS(INVALID_SIZE));
  EXPECT(FFT(Plan1d)(&plan, 8, IS(C2C), -1) == IS(INVALID_SIZE));
  EXPECT(FFT(Plan1d)(&plan, 8, 7, 1) == IS(INVALID_TYPE));
  /* Outputs that overlap are not added up. */
  int eight = 8;
  for (int distance = IS_HIPFFT; distance < 8; distance += 4) {
    EXPECT(FFT(PlanMany)(&plan, 1, &eight, &eight, 1, 8, &eight, 1, distance, IS(C2C), 2) != IS(SUCCESS));
  }
  /* As Quantum ESPRESSO does after a plan has failed. */
  for (int call = 0; call < 100; ++call) EXPECT(FFT(SetStream)(plan, NULL) == IS(INVALID_PLAN));
  EXPECT(FFT(Destroy)(0) == (IS_HIPFFT ? IS(SUCCESS) : IS(INVALID_PLAN)));

  OK(FFT(Create)(&plan));
  EXPECT(FFT(XtExec)(plan, data, data, 1) == IS(INVALID_PLAN));
  EXPECT(FFT(MakePlanMany64)(plan, 4, n, 0, 1, 1, 0, 1, 1, IS(C2C), 1, &bytes) == IS(INVALID_SIZE));
  EXPECT(FFT(XtMakePlanMany)(plan, 1, n, 0, 1, 1, DATA(C_16F), 0, 1, 1, DATA(C_64F), 1, &bytes, DATA(C_64F)) ==
         IS(NOT_SUPPORTED));
  OK(FFT(MakePlan1d)(plan, 8, IS(C2C), 1, &bytes));
  EXPECT(FFT(MakePlan1d)(plan, 8, IS(C2C), 1, &bytes) == IS(INVALID_PLAN));
  EXPECT(FFT(ExecZ2Z)(plan, data, data, 1) == IS(INVALID_TYPE));
  EXPECT(FFT(ExecC2C)(plan, data, data, 0) == IS(INVALID_VALUE));
  EXPECT(FFT(ExecC2C)(plan, data, NULL, 1) == IS(INVALID_VALUE));
  EXPECT(FFT(XtSetGPUs)(plan, 2, devices) == IS(NOT_SUPPORTED));
  EXPECT(FFT(ExecC2C)(plan, data, data, 1) == IS(NOT_SUPPORTED));
  OK(FFT(Destroy)(plan));
  EXPECT(FFT(ExecC2C)(plan, data, data, 1) == IS(INVALID_PLAN));
  EXPECT(FFT(Destroy)(plan) == IS(INVALID_PLAN));
}

static void what_the_vendors_let_pass(void) {
  FFT(Handle) plan;
  size_t bytes = 1;
  void *data = device_alloc(256), *functions[] = {&plan};
  OK(FFT(Destroy)(NO_PLAN));
  OK(FFT(Create)(&plan));
  OK(FFT(GetSize)(plan, &bytes));
  EXPECT(bytes == 0);
  OK(FFT(MakePlan1d)(plan, 12, IS(C2C), 1, NULL));
  OK(FFT(XtSetCallback)(plan, NULL, IS(CB_LD_COMPLEX), NULL));

  /* A refused callback fails the plan until that very one is cleared. */
  EXPECT(FFT(XtSetCallback)(plan, functions, IS(CB_LD_COMPLEX), NULL) == IS(NOT_SUPPORTED));
  OK(FFT(XtClearCallback)(plan, IS(CB_ST_COMPLEX)));
  EXPECT(FFT(ExecC2C)(plan, data, data, 1) == IS(NOT_SUPPORTED));
  OK(FFT(XtClearCallback)(plan, IS(CB_LD_COMPLEX)));
  OK(FFT(ExecC2C)(plan, data, (void *)((char *)data + 128), 1));
  OK(FFT(Destroy)(plan));
}

#ifdef HIPFFT
static void a_distance_of_zero_is_the_default(void) {
  int n[] = {3, 10}, inembed[] = {99, 12}, onembed[] = {99, 7};
  array real = {{10, 3, 1, 2}, {2, 24, 0, 72}, 0, 1, 0, 0, {NULL, NULL}};
  array hermitian = {{6, 3, 1, 2}, {1, 7, 0, 21}, 0, 0, 0, 0, {NULL, NULL}};
  allocate(&real), allocate(&hermitian);
  double complex *expected = dft(&real, randomize(&real), &hermitian, -1);
  hipfftHandle plan;
  OK(hipfftPlanMany(&plan, 2, n, inembed, 2, 0, onembed, 1, 0, HIPFFT_R2C, 2));
  OK(hipfftExecR2C(plan, real.planes[0], hermitian.planes[0]));
  EXPECT(holds(&hermitian, expected, 1));

  /* One real row in place has room for its spectrum. */
  real = packed(10, 1, 1, 3, 1, 0), hermitian = packed(6, 1, 1, 3, 0, 0);
  allocate(&hermitian);
  real.planes[0] = hermitian.planes[0], real.strides[3] = 12;
  expected = dft(&real, randomize(&real), &hermitian, -1);
  OK(hipfftPlanMany(&plan, 1, n + 1, inembed, 1, 0, onembed, 1, 0, HIPFFT_R2C, 3));
  OK(hipfftExecR2C(plan, real.planes[0], hermitian.planes[0]));
  EXPECT(holds(&hermitian, expected, 1));
}

static void one_null_embedding_needs_the_other_to_be_packed(void) {
  int n[] = {3, 4}, wider[] = {3, 5};
  size_t bytes;
  hipfftHandle plan;
  OK(hipfftPlanMany(&plan, 2, n, n, 1, 12, NULL, 7, 7, HIPFFT_C2C, 2));
  OK(hipfftPlanMany(&plan, 2, n, NULL, 7, 7, n, 1, 0, HIPFFT_C2C, 2));
  EXPECT(hipfftPlanMany(&plan, 2, n, wider, 1, 15, NULL, 1, 12, HIPFFT_C2C, 2) == HIPFFT_INVALID_VALUE);
  EXPECT(hipfftPlanMany(&plan, 2, n, NULL, 1, 12, n, 2, 24, HIPFFT_C2C, 2) == HIPFFT_INVALID_VALUE);
  EXPECT(hipfftEstimateMany(2, n, n, 1, 13, NULL, 1, 12, HIPFFT_C2C, 2, &bytes) == HIPFFT_INVALID_VALUE);
  OK(hipfftGetSize1d(NULL, 8, HIPFFT_C2C, 1, &bytes));
  EXPECT(hipfftVersionMajor == 1);
}
#else
static void hints_are_accepted(void) {
  const cufftProperty patience = NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT;
  cufftHandle plan;
  long long value = 0;
  size_t bytes = 0;
  OK(cufftCreate(&plan));
  OK(cufftSetPlanPropertyInt64(plan, patience, 1));
  OK(cufftGetPlanPropertyInt64(plan, patience, &value));
  EXPECT(value == 1);
  OK(cufftResetPlanProperty(plan, patience));
  OK(cufftGetPlanPropertyInt64(plan, patience, &value));
  EXPECT(value == 0);
  OK(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, &bytes));
  EXPECT(CUFFT_VER_MAJOR == CUFFT_VERSION / 1000);
}

/* No plan for this keeps its input intact without work memory. */
static void the_minimal_policy_needs_no_work_area(int is_set_first) {
  enum { ROW = 512, ROWS = 1024 };
  size_t bytes = 0, spectrum_bytes = 8 * (ROW / 2 + 1) * ROWS;
  float *impulse = calloc(spectrum_bytes, 1), *result = malloc(4 * ROW * ROWS);
  void *spectrum = device_alloc(spectrum_bytes), *plane = device_alloc(4 * ROW * ROWS);
  impulse[0] = 3;
  transfer(spectrum, impulse, spectrum_bytes);
  cufftHandle plan;
  OK(cufftCreate(&plan));
  OK(cufftSetAutoAllocation(plan, 0));
  if (is_set_first) OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, &bytes));
  OK(cufftMakePlan2d(plan, ROWS, ROW, CUFFT_C2R, &bytes));
  EXPECT((bytes == 0) == is_set_first);
  if (!is_set_first) OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, &bytes));
  OK(cufftGetSize(plan, &bytes));
  OK(cufftExecC2R(plan, spectrum, plane));
  transfer(result, plane, 4 * ROW * ROWS);
  EXPECT(bytes == 0 && result[0] == 3 && result[ROW * ROWS - 1] == 3);
  OK(cufftDestroy(plan));
}
#endif

#ifdef WITH_CUDA
static void the_first_execution_can_be_captured(void) {
  array input = packed(96, 1, 1, 2, 0, 0), output = input;
  allocate(&input), allocate(&output);
  double complex *values = randomize(&input);
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  FFT(Handle) plan;
  OK(FFT(Plan1d)(&plan, 96, IS(C2C), 2));
  OK(FFT(SetStream)(plan, (void *)stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(FFT(ExecC2C)(plan, input.planes[0], output.planes[0], -1));
  OK(FFT(ExecC2C)(plan, output.planes[0], output.planes[0], 1));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(holds(&output, values, 96));
}

static size_t free_bytes(void) {
  size_t available = 0, total;
  OK(cudaMemGetInfo(&available, &total));
  return available;
}

/* In place, these rows go through the work area that the library has allocated. Each graph copies
 * impulses into its own buffer and transforms them, several times over. */
static void graphs_of_one_plan_run_at_once_and_outlive_it(int length, int rows) {
  size_t points = (size_t)length * rows, wrong = 0;
  float complex *host = calloc(points, 8);
  void *impulses[2], *data[2], *streams[2];
  cudaGraphExec_t graphs[2];
  FFT(Handle) plan;
  OK(FFT(Plan1d)(&plan, length, IS(C2C), rows));
  for (int side = 0; side < 2; ++side) {
    cudaGraph_t graph;
    impulses[side] = device_alloc(8 * points), data[side] = device_alloc(8 * points), streams[side] = new_stream();
    for (int row = 0; row < rows; ++row) host[(size_t)row * length] = 1 + side;
    transfer(impulses[side], host, 8 * points);
    OK(FFT(SetStream)(plan, streams[side]));
    OK(cudaStreamBeginCapture(streams[side], cudaStreamCaptureModeGlobal));
    for (int turn = 0; turn < 8; ++turn) {
      OK(cudaMemcpyAsync(data[side], impulses[side], 8 * points, cudaMemcpyDefault, streams[side]));
      OK(FFT(ExecC2C)(plan, data[side], data[side], -1));
    }
    OK(cudaStreamEndCapture(streams[side], &graph));
    OK(cudaGraphInstantiateWithFlags(graphs + side, graph, 0));
    OK(cudaGraphDestroy(graph));
  }
  OK(FFT(Destroy)(plan));
  for (int round = 0; round < 5; ++round) {
    for (int side = 0; side < 2; ++side) OK(cudaGraphLaunch(graphs[side], streams[side]));
    for (int side = 0; side < 2; ++side) {
      transfer(host, data[side], 8 * points);
      for (size_t at = 0; at < points; ++at) wrong += !(cabsf(host[at] - (1 + side)) < 1e-4);
    }
  }
  EXPECT(wrong == 0);
}

/* Simulations capture their step again and again. Other processes may take some memory meanwhile. */
static void a_graph_that_is_destroyed_gives_its_work_area_back(void) {
  enum { LENGTH = 1 << 26, CAPTURES = 100 };
  void *data = device_alloc(8l * LENGTH), *stream = new_stream();
  size_t before = free_bytes(), bytes = 0;
  FFT(Handle) plan;
  OK(FFT(Plan1d)(&plan, LENGTH, IS(C2C), 1));
  OK(FFT(GetSize)(plan, &bytes));
  OK(FFT(SetStream)(plan, stream));
  for (int capture = 0; capture < CAPTURES; ++capture) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(FFT(ExecC2C)(plan, data, data, -1));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
    OK(cudaStreamSynchronize(stream));
  }
  EXPECT(bytes > 0 && before < free_bytes() + CAPTURES / 2 * bytes);
  OK(FFT(Destroy)(plan));
}

/* The context keeps its address, and new allocations take those of the old tables. */
static void a_reset_ends_old_plans_only(int allocates_first) {
  array input = packed(1001, 1, 1, 2, 0, 0), output = input;
  FFT(Handle) before, after;
  OK(FFT(Plan1d)(&before, 1001, IS(C2C), 2));
  OK(cudaDeviceReset());
  if (allocates_first) device_alloc(1 << 16);
  OK(FFT(Plan1d)(&after, 1001, IS(C2C), 2));
  allocate(&input), allocate(&output);
  double complex *expected = dft(&input, randomize(&input), &output, -1);
  EXPECT(FFT(ExecC2C)(before, input.planes[0], output.planes[0], -1) != IS(SUCCESS));
  OK(FFT(Destroy)(before));
  OK(FFT(ExecC2C)(after, input.planes[0], output.planes[0], -1));
  EXPECT(holds(&output, expected, 1));
  OK(FFT(Destroy)(after));
}
#endif

int main(void) {
  int version = 0, major = 0;
  OK(FFT(GetVersion)(&version));
  OK(FFT(GetProperty)(0, &major));
  EXPECT(version / 1000 == major || version / 10000 == major);
  in_threads(one_plan_serves_both_placements_and_directions);
  real_rows_are_padded_in_place_only();
  embedded_arrays();
  an_unlikely_placement_costs_no_work_area();
  null_embeddings_mean_packed();
  half_types_are_served(0);
  half_types_are_served(1);
  work_sizes_agree_and_are_enforced();
  mistakes_have_their_own_status();
  what_the_vendors_let_pass();
#ifdef HIPFFT
  a_distance_of_zero_is_the_default();
  one_null_embedding_needs_the_other_to_be_packed();
#else
  hints_are_accepted();
  the_minimal_policy_needs_no_work_area(0);
  the_minimal_policy_needs_no_work_area(1);
#endif
#ifdef WITH_CUDA
  the_first_execution_can_be_captured();
  graphs_of_one_plan_run_at_once_and_outlive_it(1 << 18, 4);
  graphs_of_one_plan_run_at_once_and_outlive_it(1 << 20, 16);
  a_graph_that_is_destroyed_gives_its_work_area_back();
  a_reset_ends_old_plans_only(1);
  a_reset_ends_old_plans_only(0);
#endif
  return report();
}
