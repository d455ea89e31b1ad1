! The functions of fftune.h, which describes them, for Fortran 2008.
! A compiled module suits only one compiler, so compile this file with your program.
module fftune
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: fftune_plan_create, fftune_plan_destroy, fftune_execute, fftune_last_error, fftune_version
  public :: fftune_plan_input_bytes, fftune_plan_output_bytes, fftune_plan_work_bytes
  public :: fftune_plan_operand_count, fftune_plan_operand_bytes, fftune_plan_is_on_host

  integer(c_int), parameter, public :: FFTUNE_SUCCESS = 0, FFTUNE_INVALID = 1, FFTUNE_UNSUPPORTED = 2, &
                                       FFTUNE_UNAVAILABLE = 3, FFTUNE_OUT_OF_MEMORY = 4, FFTUNE_FAILED = 5

  ! A plan is a type(c_ptr).
  interface
    integer(c_int) function fftune_plan_destroy(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end function
    integer(c_int) function fftune_plan_input_bytes(plan, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fftune_plan_output_bytes(plan, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fftune_plan_work_bytes(plan, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fftune_plan_operand_count(plan, count) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: count
    end function
    ! Operands are counted from 0, as in C.
    integer(c_int) function fftune_plan_operand_bytes(plan, operand, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), value :: operand
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fftune_plan_is_on_host(plan, is_on_host) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int), intent(out) :: is_on_host
    end function

    integer(c_int) function c_plan_create(plan, problem) bind(c, name="fftune_plan_create")
      import
      type(c_ptr), intent(out) :: plan
      character(kind=c_char), intent(in) :: problem(*)
    end function
    integer(c_int) function c_execute(plan, input, output, operands, count, work, stream) &
        bind(c, name="fftune_execute")
      import
      type(c_ptr), value :: plan, input, output, work, stream
      type(c_ptr), intent(in) :: operands(*)
      integer(c_size_t), value :: count
    end function
    type(c_ptr) function c_last_error() bind(c, name="fftune_last_error")
      import
    end function
    type(c_ptr) function c_version() bind(c, name="fftune_version")
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! The text's lengths are in Fortran's order, but an operand's shape is in the reverse.
  integer(c_int) function fftune_plan_create(plan, problem)
    type(c_ptr), intent(out) :: plan
    character(*), intent(in) :: problem
    fftune_plan_create = c_plan_create(plan, trim(problem) // c_null_char)
  end function

  ! What is left out is null.
  integer(c_int) function fftune_execute(plan, input, output, operands, work, stream)
    type(c_ptr), intent(in) :: plan, input, output
    type(c_ptr), intent(in), optional :: operands(:), work, stream
    if (present(operands)) then
      fftune_execute = c_execute(plan, input, output, operands, size(operands, kind=c_size_t), &
                                 or_null(work), or_null(stream))
    else
      fftune_execute = c_execute(plan, input, output, [c_null_ptr], 0_c_size_t, or_null(work), or_null(stream))
    end if
  end function

  function fftune_last_error() result(text)
    character(:), allocatable :: text
    call copy_text(c_last_error(), text)
  end function

  function fftune_version() result(text)
    character(:), allocatable :: text
    call copy_text(c_version(), text)
  end function

  type(c_ptr) function or_null(address)
    type(c_ptr), intent(in), optional :: address
    or_null = c_null_ptr
    if (present(address)) or_null = address
  end function

  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: at
    call c_f_pointer(address, letters, [c_length(address)])
    allocate (character(size(letters)) :: text)
    do at = 1, size(letters)
      text(at:at) = letters(at)
    end do
  end subroutine

end module
