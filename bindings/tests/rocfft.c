/* The rocFFT interface, through our header or the real one. */
#include "support.h"

#define ROCFFT_RUNTIME_COMPILE
#include <rocfft/rocfft-version.h>
#include <rocfft/rocfft.h>

static const size_t length = 16;

static rocfft_status create(rocfft_plan *plan, rocfft_plan_description description) {
  return rocfft_plan_create(plan, rocfft_placement_notinplace, rocfft_transform_type_complex_forward,
                            rocfft_precision_single, 1, &length, 2, description);
}

static void *packed_complex(void *thread) {
  size_t lengths[] = {12, 5, 3};
  int is_inverse = (size_t)thread % 2, is_double = (size_t)thread / 2;
  array data = packed(12, 5, 3, 2, 0, is_double);
  allocate(&data);
  double complex *expected = dft(&data, randomize(&data), &data, is_inverse ? 1 : -1);
  rocfft_plan plan;
  OK(rocfft_plan_create(&plan, rocfft_placement_inplace,
                        is_inverse ? rocfft_transform_type_complex_inverse : rocfft_transform_type_complex_forward,
                        is_double ? rocfft_precision_double : rocfft_precision_single, 3, lengths, 2, NULL));
  OK(rocfft_execute(plan, data.planes, NULL, NULL));
  EXPECT(holds(&data, expected, 1));
  OK(rocfft_plan_destroy(plan));
  return NULL;
}

static void a_description_is_reused_with_new_strides(void) {
  rocfft_plan_description description;
  OK(rocfft_plan_description_create(&description));
  OK(rocfft_plan_description_set_scale_factor(description, 0.5));
  for (size_t stride = 3; stride > 0; --stride) {
    array input = packed(length, 1, 1, 2, 0, 0), output = input;
    size_t offsets[] = {stride, stride};
    input.is_planar = 1, input.offset = stride, input.strides[0] = stride, input.strides[3] = stride * length;
    allocate(&input), allocate(&output);
    double complex *values = randomize(&input);
    /* The last round gives no strides, and must not inherit any. */
    OK(rocfft_plan_description_set_data_layout(
        description, rocfft_array_type_complex_planar, rocfft_array_type_complex_interleaved, offsets, NULL,
        stride > 1, stride > 1 ? &stride : NULL, stride > 1 ? stride * length : 0, 0, NULL, 0));
    rocfft_plan plan;
    OK(create(&plan, description));
    OK(rocfft_execute(plan, input.planes, output.planes, NULL));
    EXPECT(holds(&output, dft(&input, values, &output, -1), 0.5));
    EXPECT(holds(&input, values, 1));
    OK(rocfft_plan_destroy(plan));
  }
  OK(rocfft_plan_description_destroy(description));
}

static void real_data_on_a_stream_with_a_work_buffer(void) {
  size_t lengths[] = {15, 6}, work_bytes = 0;
  array real = packed(15, 6, 1, 3, 1, 1), hermitian = packed(8, 6, 1, 3, 0, 1), back = real;
  allocate(&real), allocate(&hermitian), allocate(&back);
  double complex *values = randomize(&real);
  rocfft_execution_info info;
  OK(rocfft_execution_info_create(&info));
  OK(rocfft_execution_info_set_stream(info, new_stream()));
  for (int is_inverse = 0; is_inverse < 2; ++is_inverse) {
    rocfft_plan plan;
    OK(rocfft_plan_create(&plan, rocfft_placement_notinplace,
                          is_inverse ? rocfft_transform_type_real_inverse : rocfft_transform_type_real_forward,
                          rocfft_precision_double, 2, lengths, 3, NULL));
    OK(rocfft_plan_get_print(plan));
    OK(rocfft_plan_get_work_buffer_size(plan, &work_bytes));
    OK(rocfft_execution_info_set_work_buffer(info, device_alloc(work_bytes + 1), work_bytes + 1));
    OK(rocfft_execute(plan, is_inverse ? hermitian.planes : real.planes,
                      is_inverse ? back.planes : hermitian.planes, info));
    EXPECT(holds(&hermitian, dft(&real, values, &hermitian, -1), 1));
    OK(rocfft_plan_destroy(plan));
  }
  EXPECT(holds(&back, values, 90));
  OK(rocfft_execution_info_destroy(info));
}

/* The inverse of a constant spectrum, too large to be done without a work buffer if it is kept intact. */
static void the_work_buffer_is_checked_or_allocated(void) {
  size_t lengths[] = {512, 1024}, work_bytes = 0;
  array hermitian = packed(257, 1024, 1, 1, 0, 0), real = packed(512, 1024, 1, 1, 1, 0);
  allocate(&hermitian), allocate(&real);
  double complex *values = calloc(elements(&real), sizeof *values);
  values[0] = 1;
  exchange(&hermitian, values, 1);
  for (size_t at = 0; at < elements(&real); ++at) values[at] = 1;

  rocfft_plan plan;
  rocfft_execution_info info;
  OK(rocfft_plan_create(&plan, rocfft_placement_notinplace, rocfft_transform_type_real_inverse,
                        rocfft_precision_single, 2, lengths, 1, NULL));
  OK(rocfft_plan_get_work_buffer_size(plan, &work_bytes));
  OK(rocfft_execution_info_create(&info));
  OK(rocfft_execute(plan, hermitian.planes, real.planes, info));
  EXPECT(holds(&real, values, 1));
  OK(rocfft_execution_info_set_work_buffer(info, device_alloc(16), 16));
  EXPECT(rocfft_execute(plan, hermitian.planes, real.planes, info) ==
         (work_bytes > 16 ? rocfft_status_invalid_work_buffer : rocfft_status_success));
  OK(rocfft_execution_info_destroy(info));
  OK(rocfft_plan_destroy(plan));
}

static void half_precision_is_served(void) {
  void *data = upload_halves(half_signal, HALF_LENGTH, 0);
  rocfft_plan plan;
  OK(rocfft_plan_create(&plan, rocfft_placement_inplace, rocfft_transform_type_real_forward, rocfft_precision_half, 1,
                        &(size_t){HALF_LENGTH}, 1, NULL));
  OK(rocfft_execute(plan, &data, NULL, NULL));
  EXPECT(holds_halves(data, half_spectrum, 8, 1, 0));
}

static void bad_arguments_have_their_own_status(void) {
  rocfft_plan plan;
  rocfft_plan_description description;
  const rocfft_array_type complex_type = rocfft_array_type_complex_interleaved;
  size_t lengths[] = {4, 4, 4, 4}, zero = 0;
  EXPECT(create(NULL, NULL) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_plan_create(&plan, 0, 0, 0, 4, lengths, 1, NULL) == rocfft_status_invalid_dimensions);
  EXPECT(rocfft_plan_create(&plan, 0, 0, 0, 1, NULL, 1, NULL) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_plan_create(&plan, 0, 0, 0, 1, &zero, 1, NULL) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_plan_create(&plan, 0, 9, 0, 1, lengths, 1, NULL) == rocfft_status_invalid_arg_value);

  OK(rocfft_plan_description_create(&description));
  EXPECT(rocfft_plan_description_set_scale_factor(description, NAN) == rocfft_status_invalid_arg_value);
  OK(rocfft_plan_description_set_data_layout(description, rocfft_array_type_real, complex_type, 0, 0, 0, 0, 0, 0, 0, 0));
  EXPECT(create(&plan, description) == rocfft_status_invalid_array_type);
  OK(rocfft_plan_description_set_data_layout(description, rocfft_array_type_real, rocfft_array_type_real, 0, 0, 0, 0, 0, 0, 0, 0));
  for (rocfft_transform_type type = 0; type < 4; ++type) {
    EXPECT(rocfft_plan_create(&plan, 1, type, 0, 1, lengths, 1, description) == rocfft_status_invalid_array_type);
  }
  OK(rocfft_plan_description_set_data_layout(description, complex_type, complex_type, 0, 0, 0, 0, 0, 1, &zero, 0));
  EXPECT(create(&plan, description) == rocfft_status_invalid_strides);
  OK(rocfft_plan_description_set_data_layout(description, complex_type, complex_type, 0, 0, 0, 0, 0, 0, 0, 3));
  EXPECT(create(&plan, description) == rocfft_status_invalid_distance);
  OK(rocfft_plan_description_destroy(description));
}

static void a_distance_of_zero_follows_the_last_axis(void) {
  const rocfft_array_type type = rocfft_array_type_complex_interleaved;
  size_t lengths[] = {4, 8}, strides[] = {16, 2};
  array input = {{4, 8, 1, 2}, {16, 2, 0, 16}, 0, 0, 0, 0, {NULL, NULL}}, output = packed(4, 8, 1, 2, 0, 0);
  allocate(&input), allocate(&output);
  /* The two items share elements, so only reading back tells what they hold. */
  double complex *values = randomize(&input);
  exchange(&input, values, 0);
  rocfft_plan plan;
  rocfft_plan_description description;
  OK(rocfft_plan_description_create(&description));
  OK(rocfft_plan_description_set_data_layout(description, type, type, NULL, NULL, 2, strides, 0, 0, NULL, 0));
  OK(rocfft_plan_create(&plan, rocfft_placement_notinplace, rocfft_transform_type_complex_forward,
                        rocfft_precision_single, 2, lengths, 2, description));
  OK(rocfft_execute(plan, input.planes, output.planes, NULL));
  EXPECT(holds(&output, dft(&input, values, &output, -1), 1));
}

static void destroying_null_does_nothing(void) {
  OK(rocfft_plan_destroy(NULL));
  OK(rocfft_plan_description_destroy(NULL));
  OK(rocfft_execution_info_destroy(NULL));
  OK(rocfft_field_destroy(NULL));
  OK(rocfft_brick_destroy(NULL));
}

static void null_stale_and_foreign_handles_are_errors(void) {
  rocfft_plan plan;
  rocfft_plan_description description;
  size_t bytes;
  void *nothing[] = {NULL};
  OK(create(&plan, NULL));
  EXPECT(rocfft_execute(plan, NULL, NULL, NULL) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_execute(plan, nothing, nothing, NULL) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_plan_description_destroy((rocfft_plan_description)plan) == rocfft_status_invalid_arg_value);
  OK(rocfft_plan_destroy(plan));
  EXPECT(rocfft_plan_get_work_buffer_size(plan, &bytes) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_plan_destroy(plan) == rocfft_status_invalid_arg_value);
  EXPECT(rocfft_execution_info_set_stream(NULL, NULL) == rocfft_status_invalid_arg_value);
  OK(rocfft_plan_description_create(&description));
  OK(rocfft_plan_description_destroy(description));
  EXPECT(create(&plan, description) == rocfft_status_invalid_arg_value);
}

static void what_is_refused_is_not_left_out_silently(void) {
  array input = packed(length, 1, 1, 2, 0, 0), output = input;
  allocate(&input), allocate(&output), randomize(&input);
  rocfft_plan plan;
  rocfft_plan_description description;
  rocfft_execution_info info;
  rocfft_field field = NULL;
  void *callbacks[] = {&input};
  EXPECT(rocfft_field_create(&field) == rocfft_status_failure);
  OK(rocfft_plan_description_create(&description));
  EXPECT(rocfft_plan_description_add_infield(description, field) == rocfft_status_failure);
  EXPECT(create(&plan, description) == rocfft_status_failure);

  OK(create(&plan, NULL));
  OK(rocfft_execution_info_create(&info));
  EXPECT(rocfft_execution_info_set_load_callback(info, callbacks, NULL, 0) == rocfft_status_failure);
  EXPECT(rocfft_execute(plan, input.planes, output.planes, info) == rocfft_status_failure);
  OK(rocfft_execution_info_set_load_callback(info, NULL, NULL, 0));
  OK(rocfft_execute(plan, input.planes, output.planes, info));
}

static void the_cache_comes_back_unless_damaged(void) {
  void *buffer = NULL;
  size_t bytes = 0;
  OK(rocfft_cache_serialize(&buffer, &bytes));
#ifdef WITH_CUDA
  EXPECT(bytes > 4096);
#endif
  OK(rocfft_cleanup());
  OK(rocfft_setup());
  OK(rocfft_cache_deserialize(buffer, bytes));
  OK(rocfft_cache_deserialize(NULL, 0));
  OK(rocfft_cache_deserialize("SQLite format 3", 16));
  EXPECT(rocfft_cache_deserialize(buffer, bytes - 1) == rocfft_status_invalid_arg_value);
  OK(rocfft_cache_buffer_free(buffer));
  EXPECT(rocfft_cache_buffer_free(buffer) == rocfft_status_invalid_arg_value);
  packed_complex(NULL);
}

int main(void) {
  char version[30] = "";
  OK(rocfft_setup());
  OK(rocfft_get_version_string(version, sizeof version));
  EXPECT(strstr(version, "fftune") && atoi(version) == rocfft_version_major);
  EXPECT(rocfft_get_version_string(version, 4) == rocfft_status_invalid_arg_value);
  in_threads(packed_complex);
  a_description_is_reused_with_new_strides();
  real_data_on_a_stream_with_a_work_buffer();
  the_work_buffer_is_checked_or_allocated();
  half_precision_is_served();
  bad_arguments_have_their_own_status();
  a_distance_of_zero_follows_the_last_axis();
  destroying_null_does_nothing();
  null_stale_and_foreign_handles_are_errors();
  what_is_refused_is_not_left_out_silently();
  the_cache_comes_back_unless_damaged();
  OK(rocfft_cleanup());
  return report();
}
