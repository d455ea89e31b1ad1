# Defines fftune::shared and fftune::static, and fftune_FORTRAN_MODULE, a source for Fortran programs.
get_filename_component(fftune_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(fftune_FORTRAN_MODULE "${fftune_PREFIX}/include/fftune/fftune.f90")

if(NOT TARGET fftune::shared)
  add_library(fftune::shared SHARED IMPORTED)
  add_library(fftune::static STATIC IMPORTED)
  set_target_properties(fftune::shared fftune::static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${fftune_PREFIX}/include/fftune")
  set_target_properties(fftune::shared PROPERTIES
    IMPORTED_LOCATION "${fftune_PREFIX}/lib/libfftune_c.so"
    IMPORTED_SONAME libfftune_c.so)
  set_target_properties(fftune::static PROPERTIES
    IMPORTED_LOCATION "${fftune_PREFIX}/lib/libfftune_c.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
