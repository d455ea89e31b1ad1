! The Fortran module gives C what it expects, and brings its texts back.
program test
  use, intrinsic :: iso_c_binding
  use fftune
  implicit none

  real(c_float), target :: signal(4) = 1
  complex(c_float_complex), target :: spectrum(3)
  integer(c_int8_t), allocatable, target :: work(:)
  integer(c_size_t) :: sizes(5)
  type(c_ptr) :: plan

  if (fftune_last_error() /= "" .or. scan(fftune_version(), ".") == 0) error stop "texts"
  if (fftune_plan_create(plan, "r2c:f32:4:load=x*w") /= FFTUNE_INVALID) error stop "status"
  if (index(fftune_last_error(), "x*<HERE>w") == 0 .or. c_associated(plan)) error stop "message"

  call check(fftune_plan_create(plan, "r2c:f32:4:load=x*w:operand.w=i16[4]   "))
  call check(fftune_plan_input_bytes(plan, sizes(1)))
  call check(fftune_plan_output_bytes(plan, sizes(2)))
  call check(fftune_plan_operand_count(plan, sizes(3)))
  call check(fftune_plan_operand_bytes(plan, 0_c_size_t, sizes(4)))
  if (any(sizes(:4) /= [16, 24, 1, 8])) error stop "sizes"
  if (fftune_execute(plan, c_loc(signal), c_loc(spectrum)) /= FFTUNE_INVALID) error stop "operands"
  call check(fftune_plan_destroy(plan))

  call check(fftune_plan_create(plan, "r2c:f32:4"))
  call check(fftune_plan_work_bytes(plan, sizes(5)))
  allocate (work(sizes(5) + 1))
  call check(fftune_execute(plan, c_loc(signal), c_loc(spectrum), work=c_loc(work), stream=c_null_ptr))
  if (.not. all(abs(spectrum - [4, 0, 0]) < 1e-6)) error stop "spectrum"
  call check(fftune_plan_destroy(plan))

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= FFTUNE_SUCCESS) error stop "a call failed"
  end subroutine

end program
