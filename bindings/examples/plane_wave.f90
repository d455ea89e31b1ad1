! Applies a local potential to wave functions that are held as plane waves: (V - e) psi.
! Padding, both transforms, the product and cropping are one plan.
!
!   gfortran $(pkg-config --variable=fortran_module fftune) plane_wave.f90 $(pkg-config --libs fftune)
!   FFTUNE_BACKEND=cpu ./a.out
!
! The arrays are the host's. With OpenACC or OpenMP, pass their device addresses instead, and
! leave FFTUNE_BACKEND alone.
program plane_wave
  use, intrinsic :: iso_c_binding
  use fftune
  implicit none

  ! Each band has the wave numbers -cutoff to cutoff along each axis. The grid is twice as fine.
  integer, parameter :: cutoff = 5, grid = 24, bands = 4
  real(c_double), parameter :: pi = acos(-1.0_c_double)
  complex(c_double_complex), parameter :: i = (0, 1), zero = (0, 0)
  complex(c_double_complex), allocatable, target :: psi(:, :, :, :), applied(:, :, :, :)
  real(c_double), allocatable, target :: potential(:, :, :)
  real(c_double), target :: energy = 0.25_c_double
  real(c_double) :: error
  character(512) :: problem
  type(c_ptr) :: plan
  integer(c_int) :: is_on_host
  integer :: x, z, at

  allocate (psi(-cutoff:cutoff, -cutoff:cutoff, -cutoff:cutoff, bands), potential(0:grid - 1, grid, 0:grid - 1))
  allocate (applied, mold=psi)
  psi(:, :, :, :) = reshape([(cos(1.0_c_double * at) + i * sin(3.0_c_double * at), at = 1, size(psi))], shape(psi))
  do concurrent (x = 0:grid - 1, z = 0:grid - 1)
    potential(x, :, z) = 2 * cos(2 * pi * x / grid) + 2 * sin(2 * pi * z / grid)
  end do

  ! A convolution goes forwards first. The conjugates turn that round, so that v is in real space.
  write (problem, "(*(g0))") "conv:f64:", cube(grid), ":batch=", bands, ":scale=", 1.0_c_double / grid**3, &
    ":iextent=", cube(2 * cutoff + 1), ":ishift:oextent=", cube(2 * cutoff + 1), ":oshift", &
    ":load=conj(x):spectrum=x*(v-e):store=conj(x):operand.v=real[", cube(grid), "]:operand.e=real"
  call check(fftune_plan_create(plan, problem))
  call check(fftune_plan_is_on_host(plan, is_on_host))
  if (is_on_host == 0) error stop "these arrays are the host's: set FFTUNE_BACKEND=cpu"
  call check(fftune_execute(plan, c_loc(psi), c_loc(applied), [c_loc(potential), c_loc(energy)]))
  call check(fftune_plan_destroy(plan))

  ! This potential couples each wave to its neighbours along x and along z.
  error = norm2(abs(applied + energy * psi - eoshift(psi, -1, zero, 1) - eoshift(psi, 1, zero, 1) &
                    - i * (eoshift(psi, 1, zero, 3) - eoshift(psi, -1, zero, 3))))
  print "(a, es8.1)", "(V - e) psi is off by", error
  if (.not. error < 1e-12_c_double) error stop "the result is wrong"

contains

  ! Spaces are allowed around a length.
  character(17) function cube(side)
    integer, intent(in) :: side
    write (cube, "(i5, 'x', i5, 'x', i5)") side, side, side
  end function

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == FFTUNE_SUCCESS) return
    print "(a)", fftune_last_error()
    error stop
  end subroutine

end program
