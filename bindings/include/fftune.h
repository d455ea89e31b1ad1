/* fftune's own interface. A plan is made from a problem's text, so it has every option of `tune`.
 * Any thread may call any function, and several may execute one plan at once. */
#ifndef FFTUNE_H
#define FFTUNE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fftune_plan_t *fftune_plan;

/* Later releases may add failures. */
typedef enum fftune_status_t {
  FFTUNE_SUCCESS = 0,
  FFTUNE_INVALID = 1,       /* The text, a handle or a pointer is not acceptable. */
  FFTUNE_UNSUPPORTED = 2,   /* The device has no plan for this problem. */
  FFTUNE_UNAVAILABLE = 3,   /* There is no such device, driver or compiler. */
  FFTUNE_OUT_OF_MEMORY = 4,
  FFTUNE_FAILED = 5         /* The driver or the compiler reported a failure. */
} fftune_status;

/* Plans a problem such as "r2c:f32:1024:batch=8:load=x*w:operand.w=real[1024]" on the calling
 * thread's current GPU, or on the back end that FFTUNE_BACKEND names. A failure leaves *plan null. */
fftune_status fftune_plan_create(fftune_plan *plan, const char *problem);

/* A null plan is no error. Executions that were enqueued, and graphs that captured one, stay valid. */
fftune_status fftune_plan_destroy(fftune_plan plan);

/* Enqueues one execution, which a graph can capture. On the host it returns when that is done.
 *
 * input, output  In the device's memory. In place, both are the same. For a planar side, pass the
 *                address of an array with its two planes.
 * operands       One for a convolution's filters, unless it has a `spectrum`, and then one for each
 *                operand in the order of the text. An array is a pointer to the device's memory. A
 *                number points to a double on the host, or to two if it is complex, in either
 *                precision, and is read during the call.
 * work           fftune_plan_work_bytes of the device's memory, which nothing else uses meanwhile.
 *                With null, the plan allocates and keeps its own, and executions take turns with it.
 * stream         A cudaStream_t or a hipStream_t, or null for the default one. */
fftune_status fftune_execute(fftune_plan plan, const void *input, void *output, const void *const *operands,
                             size_t operand_count, void *work, void *stream);

/* The sizes of the buffers, with any offsets. A planar side needs so much in each plane. */
fftune_status fftune_plan_input_bytes(fftune_plan plan, size_t *bytes);
fftune_status fftune_plan_output_bytes(fftune_plan plan, size_t *bytes);
fftune_status fftune_plan_work_bytes(fftune_plan plan, size_t *bytes);

/* Operands are counted from 0, as fftune_execute takes them. A number has 8 bytes, or 16. */
fftune_status fftune_plan_operand_count(fftune_plan plan, size_t *count);
fftune_status fftune_plan_operand_bytes(fftune_plan plan, size_t operand, size_t *bytes);

/* Sets *is_on_host to 1 if the plan takes pointers to the host's memory, and else to 0. */
fftune_status fftune_plan_is_on_host(fftune_plan plan, int *is_on_host);

/* Why the calling thread's last failed call failed, or "". It stays valid until the next one fails. */
const char *fftune_last_error(void);

/* Such as "0.3.0". */
const char *fftune_version(void);

#ifdef __cplusplus
}
#endif

#endif
