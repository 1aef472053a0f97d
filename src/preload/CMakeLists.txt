if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  message(FATAL_ERROR "libtranche.so builds only for Linux on x86-64, and this is "
                      "${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.ld)
add_custom_command(
  OUTPUT ${exports}
  COMMAND ${CMAKE_C_COMPILER} -E -P -x c -I${PROJECT_SOURCE_DIR}/src
          ${CMAKE_CURRENT_SOURCE_DIR}/exports.ld.in -o ${exports}
  DEPENDS exports.ld.in ${PROJECT_SOURCE_DIR}/src/driver/hooks.h
          ${PROJECT_SOURCE_DIR}/src/driver/hooks_attributes.h
          ${PROJECT_SOURCE_DIR}/src/driver/hooks_diagnosis.h
          ${PROJECT_SOURCE_DIR}/src/driver/hooks_memory.h
          ${PROJECT_SOURCE_DIR}/src/driver/hooks_partition.h
          ${PROJECT_SOURCE_DIR}/src/driver/nvml_hooks.h
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(libtranche SHARED ${sources} ${exports})
set_target_properties(libtranche PROPERTIES
  OUTPUT_NAME tranche
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INTERPROCEDURAL_OPTIMIZATION ${TRANCHE_LTO}
  LINK_DEPENDS ${exports})
target_link_libraries(libtranche PRIVATE ${exports} tenant driver base)
# exports.ld is written for GNU ld.
target_link_options(libtranche PRIVATE -fuse-ld=bfd
                    LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack)

if(TRANCHE_SANITIZE)
  target_link_libraries(libtranche PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
else()
  include(${PROJECT_SOURCE_DIR}/cmake/OldGlibc.cmake)
  link_against_old_glibc(libtranche)
  target_link_options(libtranche PRIVATE LINKER:-z,defs)
endif()

# A sanitizer's start-up calls dlsym before instrumented code can run.
set_source_files_properties(route.c shim.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
