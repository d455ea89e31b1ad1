cmake_minimum_required(VERSION 3.18)
project(fftune_examples C Fortran)

find_package(fftune 0.1 REQUIRED)

add_executable(spectrum spectrum.c)
target_link_libraries(spectrum fftune::static)

add_executable(derivative derivative.F90)
target_link_libraries(derivative fftune::shared)

add_executable(plane_wave plane_wave.c)
target_link_libraries(plane_wave fftune::shared m)

add_executable(plane_wave_fortran plane_wave.f90 "${fftune_FORTRAN_MODULE}")
target_link_libraries(plane_wave_fortran fftune::shared)
