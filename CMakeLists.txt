cmake_minimum_required(VERSION 3.16)

# pip does not come through the Makefile, which names all that is missing at once.
if(SKBUILD)
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/scripts/dependencies.sh check build
                  RESULT_VARIABLE lacking ERROR_VARIABLE advice)
  if(lacking)
    string(REPLACE "\n" "\n " advice " ${advice}") # CMake rewraps a line that is not indented
    message(FATAL_ERROR "${advice}")
  endif()
endif()

project(tranche VERSION 0.2.0 LANGUAGES C ASM
        DESCRIPTION "share an NVIDIA GPU between CUDA programs, under limits")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(TRANCHE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined or thread")
option(TRANCHE_TESTS "Build the test programs, which need cmocka" ON)
option(TRANCHE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TRANCHE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
include_directories(src)
if(TRANCHE_WERROR)
  add_compile_options(-Werror)
endif()
if(TRANCHE_SANITIZE)
  add_compile_options(-fsanitize=${TRANCHE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TRANCHE_SANITIZE})
endif()

# A launch crosses several layers, and link-time optimisation inlines across them. GCC alone needs no
# extra package for it.
set(TRANCHE_LTO OFF)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT TRANCHE_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  # Only once: under `sudo make install`, the check would leave folders that the user cannot remove.
  if(NOT DEFINED TRANCHE_HAVE_LTO)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT supported LANGUAGES C)
    set(TRANCHE_HAVE_LTO ${supported} CACHE INTERNAL "The compiler can optimise at link time")
  endif()
  set(TRANCHE_LTO ${TRANCHE_HAVE_LTO})
endif()

find_package(Threads REQUIRED)

# One static library for each layer, from every source in its folder. The arguments after the name
# are the layers that it may use.
function(tranche_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${TRANCHE_LTO})
endfunction()

# Static, so that the program can be copied to a GPU host that has nothing installed. The arguments
# after the header are the libraries of that Debian package, in link order.
function(tranche_link_static target package header)
  find_path(${package}_INCLUDE_DIR ${header})
  foreach(name IN LISTS ARGN)
    find_library(${name}_ARCHIVE lib${name}.a)
    if(NOT ${package}_INCLUDE_DIR OR NOT ${name}_ARCHIVE)
      message(FATAL_ERROR "${header} or lib${name}.a is missing. "
                          "On Debian or Ubuntu: apt-get install ${package}")
    endif()
    target_link_libraries(${target} PRIVATE ${${name}_ARCHIVE})
  endforeach()
  target_include_directories(${target} PRIVATE ${${package}_INCLUDE_DIR})
  set_property(GLOBAL APPEND PROPERTY TRANCHE_STATIC_PACKAGES ${package})
endfunction()

tranche_layer(base)
# A sanitizer's start-up calls dlsym before instrumented code can run.
set_source_files_properties(src/base/object.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
tranche_layer(config base)
tranche_layer(policy base)
tranche_layer(driver base)
tranche_layer(ledger policy base)
tranche_layer(tenant config ledger policy driver base)

add_subdirectory(src/preload)
add_subdirectory(src/report)
add_subdirectory(src/cluster)
add_subdirectory(src/cli)
add_subdirectory(packaging)
add_subdirectory(sim)
add_subdirectory(bench)

if(TRANCHE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/sensors)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/loader)
  add_subdirectory(tests/cli)
  add_subdirectory(tests/doctor)
  add_subdirectory(tests/launches)
  add_subdirectory(tests/faults)
  add_subdirectory(tests/tenant)
  add_subdirectory(tests/memory)
  add_subdirectory(tests/record)
  add_subdirectory(tests/attributes)
endif()
