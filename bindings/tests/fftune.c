/* fftune's own interface. */
#include <fftune.h>

#include "support.h"

/* Enough rows that their sum takes work memory. */
enum { LENGTH = 48, BINS = LENGTH / 2 + 1, ROWS = 600 };
static const char POWER[] =
    "r2c:f32:48:batch=600:load=x*w:store=abs2(x)*s:sum=0:operand.s=real:operand.w=real[48]";

static int says(const char *text) { return strstr(fftune_last_error(), text) != NULL; }

/* The arrays of POWER, and its result where s is 1. */
typedef struct {
  array rows, window, power;
  double complex expected[BINS];
} job;

static job new_job(void) {
  job made = {packed(LENGTH, 1, 1, ROWS, 1, 0), packed(LENGTH, 1, 1, 1, 1, 0), packed(BINS, 1, 1, 1, 1, 0), {0}};
  array spectra = packed(BINS, 1, 1, ROWS, 0, 0);
  allocate(&made.rows), allocate(&made.window), allocate(&made.power);
  double complex *values = randomize(&made.rows), *window = randomize(&made.window);
  for (size_t at = 0; at < LENGTH * ROWS; ++at) values[at] *= window[at % LENGTH];
  double complex *bins = dft(&made.rows, values, &spectra, -1);
  for (size_t at = 0; at < BINS * ROWS; ++at) made.expected[at % BINS] += bins[at] * conj(bins[at]);
  return made;
}

static fftune_status run(fftune_plan plan, const job *on, double factor, void *work, void *stream) {
  const void *operands[] = {&factor, on->window.planes[0]};
  return fftune_execute(plan, on->rows.planes[0], on->power.planes[0], operands, 2, work, stream);
}

static void sizes_are_those_of_the_text(void) {
  fftune_plan plan;
  size_t input, output, count, first, second;
  int is_on_host;
  OK(fftune_plan_create(&plan, POWER));
  OK(fftune_plan_input_bytes(plan, &input));
  OK(fftune_plan_output_bytes(plan, &output));
  OK(fftune_plan_operand_count(plan, &count));
  OK(fftune_plan_operand_bytes(plan, 0, &first));
  OK(fftune_plan_operand_bytes(plan, 1, &second));
  EXPECT(input == 4 * LENGTH * ROWS && output == 4 * BINS && count == 2 && first == 8 && second == 4 * LENGTH);
  EXPECT(fftune_plan_operand_bytes(plan, 2, &first) == FFTUNE_INVALID && says("none numbered 2"));
  OK(fftune_plan_is_on_host(plan, &is_on_host));
#ifdef WITH_CUDA
  EXPECT(!is_on_host);
#else
  EXPECT(is_on_host);
#endif
  OK(fftune_plan_destroy(plan));
}

static fftune_plan shared_plan;

/* Half of the threads bring their own work memory. */
static void *each_execution_has_its_own_operands_and_stream(void *thread) {
  job own = new_job();
  size_t bytes = 0;
  OK(fftune_plan_work_bytes(shared_plan, &bytes));
  EXPECT(bytes > 0 && !strcmp(fftune_last_error(), ""));
  void *stream = new_stream(), *work = (size_t)thread % 2 ? device_alloc(bytes) : NULL;
  for (int factor = 1; factor < 20; ++factor) {
    OK(run(shared_plan, &own, factor, work, stream));
    EXPECT(holds(&own.power, own.expected, factor));
  }
  return NULL;
}

static void filters_come_first_and_planes_in_pairs(void) {
  array data = packed(LENGTH, 1, 1, 2, 0, 1), filter = packed(LENGTH, 1, 1, 1, 0, 1);
  data.is_planar = 1;
  allocate(&data), allocate(&filter);
  double complex *values = randomize(&data), *entries = randomize(&filter), factor = 2 - I;
  double complex *spectra = dft(&data, values, &data, -1);
  for (size_t at = 0; at < 2 * LENGTH; ++at) spectra[at] *= entries[at % LENGTH] * factor;
  fftune_plan plan;
  const void *operands[] = {filter.planes[0], &factor};
  OK(fftune_plan_create(&plan, "conv:f64:48:batch=2:in:itype=CP:store=x*c:operand.c=complex"));
  EXPECT(fftune_execute(plan, NULL, NULL, operands, 2, NULL, NULL) == FFTUNE_INVALID && says("input"));
  OK(fftune_execute(plan, data.planes, data.planes, operands, 2, NULL, NULL));
  OK(fftune_plan_destroy(plan));
  EXPECT(holds(&data, dft(&data, spectra, &data, 1), 1));
}

static void mistakes_are_named(void) {
  fftune_plan plan = (fftune_plan)&plan;
  size_t bytes;
  EXPECT(fftune_plan_create(&plan, "c2c:f32:8:load=x*") == FFTUNE_INVALID && says("x*<HERE>") && !plan);
  EXPECT(fftune_plan_create(&plan, "\xff") == FFTUNE_INVALID && says("is not like c2c"));
  EXPECT(fftune_plan_create(&plan, NULL) == FFTUNE_INVALID && says("problem: the pointer is null"));
  EXPECT(fftune_plan_create(NULL, POWER) == FFTUNE_INVALID && says("plan: the pointer is null"));
  OK(fftune_plan_destroy(NULL));

  job on = new_job();
  double factor = 1;
  void *input = on.rows.planes[0], *output = on.power.planes[0];
  const void *no_number[] = {NULL, on.window.planes[0]}, *no_array[] = {&factor, NULL}, *inside[] = {&factor, output};
  OK(fftune_plan_create(&plan, POWER));
  EXPECT(fftune_execute(plan, input, output, no_array, 1, NULL, NULL) == FFTUNE_INVALID && says("takes s, w"));
  EXPECT(fftune_execute(plan, input, output, NULL, 2, NULL, NULL) == FFTUNE_INVALID && says("operands"));
  EXPECT(fftune_execute(plan, input, output, no_number, 2, NULL, NULL) == FFTUNE_INVALID && says("s: the pointer"));
  EXPECT(fftune_execute(plan, input, output, no_array, 2, NULL, NULL) == FFTUNE_INVALID && says("w: the pointer"));
  EXPECT(fftune_execute(plan, input, output, inside, 2, NULL, NULL) == FFTUNE_INVALID && says("overlaps the output"));
  EXPECT(fftune_plan_work_bytes(plan, NULL) == FFTUNE_INVALID);
  OK(fftune_plan_destroy(plan));
  EXPECT(run(plan, &on, 1, NULL, NULL) == FFTUNE_INVALID && says("destroyed"));
  EXPECT(fftune_plan_work_bytes(plan, &bytes) == FFTUNE_INVALID);
  EXPECT(fftune_plan_destroy(plan) == FFTUNE_INVALID);
}

#ifdef WITH_CUDA
/* It keeps the numbers that it was captured with, and reads the arrays anew. */
static void a_graph_captures_the_first_execution_and_outlives_the_plan(int brings_work) {
  job on = new_job(), later = new_job();
  fftune_plan plan;
  size_t bytes = 0;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(fftune_plan_create(&plan, POWER));
  OK(fftune_plan_work_bytes(plan, &bytes));
  void *stream = new_stream(), *work = brings_work ? device_alloc(bytes) : NULL;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(run(plan, &on, 3, work, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  OK(fftune_plan_destroy(plan));
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(holds(&on.power, on.expected, 3));
  transfer(on.rows.planes[0], later.rows.planes[0], 4 * LENGTH * ROWS);
  transfer(on.window.planes[0], later.window.planes[0], 4 * LENGTH);
  OK(cudaGraphLaunch(executable, stream));
  EXPECT(holds(&on.power, later.expected, 3));
  OK(cudaGraphExecDestroy(executable));
  OK(cudaGraphDestroy(graph));
}
#endif

int main(void) {
  EXPECT(strchr(fftune_version(), '.'));
#ifdef WITH_CUDA
  a_graph_captures_the_first_execution_and_outlives_the_plan(0);
  a_graph_captures_the_first_execution_and_outlives_the_plan(1);
#endif
  sizes_are_those_of_the_text();
  mistakes_are_named();
  OK(fftune_plan_create(&shared_plan, POWER));
  in_threads(each_execution_has_its_own_operands_and_stream);
  OK(fftune_plan_destroy(shared_plan));
  filters_come_first_and_planes_in_pairs();
  return report();
}
