add_executable(monitor monitor.c)
target_link_libraries(monitor PRIVATE bench_client)

add_library(odd_nvml SHARED odd_nvml.c)
set_target_properties(odd_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/odd)
