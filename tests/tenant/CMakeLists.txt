file(GLOB sources CONFIGURE_DEPENDS puppet/*.c)
add_executable(puppet ${sources})
target_link_libraries(puppet PRIVATE bench_client)

add_subdirectory(monitor)
