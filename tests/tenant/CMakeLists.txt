file(GLOB sources CONFIGURE_DEPENDS puppet/*.c)
add_executable(puppet ${sources})
target_include_directories(puppet PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(puppet PRIVATE base bench_client)

add_subdirectory(monitor)
