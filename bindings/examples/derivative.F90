! Differentiates a periodic function with cuFFT's interface.
!
!   gfortran derivative.F90 $(pkg-config --libs fftune)
!
! The arrays are the host's. With OpenACC or OpenMP, pass their device addresses instead, and
! leave FFTUNE_BACKEND alone.
program derivative
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    integer(c_int) function cufftPlan1d(plan, length, transform, batch) bind(c, name="cufftPlan1d")
      import
      integer(c_int), intent(out) :: plan
      integer(c_int), value :: length, transform, batch
    end function
    integer(c_int) function cufftXtExec(plan, input, output, direction) bind(c, name="cufftXtExec")
      import
      integer(c_int), value :: plan, direction
      type(c_ptr), value :: input, output
    end function
    integer(c_int) function cufftDestroy(plan) bind(c, name="cufftDestroy")
      import
      integer(c_int), value :: plan
    end function
    integer(c_int) function setenv(name, text, overwrite) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*), text(*)
      integer(c_int), value :: overwrite
    end function
  end interface

  integer(c_int), parameter :: CUFFT_D2Z = int(z"6a"), CUFFT_Z2D = int(z"6c"), length = 96
  real(c_double), parameter :: pi = acos(-1.0_c_double)
  real(c_double) :: x(length), error
  real(c_double), target :: f(length)
  complex(c_double_complex), target :: spectrum(0:length / 2)
  integer(c_int) :: forward, inverse, k

  call check(setenv("FFTUNE_BACKEND" // c_null_char, "cpu" // c_null_char, 1))
  x = [(2 * pi * k / length, k = 0, length - 1)]
  f = exp(sin(x))

  call check(cufftPlan1d(forward, length, CUFFT_D2Z, 1))
  call check(cufftPlan1d(inverse, length, CUFFT_Z2D, 1))
  call check(cufftXtExec(forward, c_loc(f), c_loc(spectrum), -1))
  spectrum = spectrum * [(cmplx(0, k, c_double), k = 0, length / 2)] / length
  call check(cufftXtExec(inverse, c_loc(spectrum), c_loc(f), 1))
  call check(cufftDestroy(forward))
  call check(cufftDestroy(inverse))

  error = maxval(abs(f - cos(x) * exp(sin(x))))
  print "(a, es8.1)", "the derivative is off by at most", error
  if (.not. error < 1e-12_c_double) error stop "the result is wrong"

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop "a call failed"
  end subroutine

end program
