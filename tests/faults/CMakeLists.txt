add_library(fault_shim MODULE shim/imports.c shim/judge.c)
target_include_directories(fault_shim PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(fault_shim PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fault_shim PROPERTIES OUTPUT_NAME shim PREFIX "")

add_executable(fault_subject subject.c)
target_link_libraries(fault_subject PRIVATE bench_client)
set_target_properties(fault_subject PROPERTIES OUTPUT_NAME subject)
