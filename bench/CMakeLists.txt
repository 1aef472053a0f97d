add_library(bench_client STATIC client.c kernels.c)
target_include_directories(bench_client PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_client PUBLIC base Threads::Threads ${CMAKE_DL_LIBS})

add_library(bench_probe STATIC own_symbol.c probe.c)
target_link_libraries(bench_probe PUBLIC bench_client)

add_executable(load synthetic/main.c synthetic/probes.c synthetic/shapes.c synthetic/steps.c)
target_link_libraries(load PRIVATE bench_probe)

add_executable(take_memory memory/costs.c memory/kernels.c memory/main.c memory/paths.c)
target_link_libraries(take_memory PRIVATE bench_probe)

add_executable(sms space/main.c space/marks.c space/stress.c space/trials.c space/ways.c)
target_link_libraries(sms PRIVATE bench_client)

add_executable(attributes attributes/cases.c attributes/main.c)
target_link_libraries(attributes PRIVATE base bench_probe)

add_executable(scale scale/churn.c scale/launches.c scale/main.c scale/visits.c)
target_link_libraries(scale PRIVATE bench_probe)
