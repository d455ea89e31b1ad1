cmake_minimum_required(VERSION 3.18)
project(fftune_examples C Fortran)

find_package(fftune 0.1 REQUIRED)

add_executable(spectrum spectrum.c)
target_link_libraries(spectrum fftune::static)

add_executable(derivative derivative.F90)
target_link_libraries(derivative fftune::shared)
