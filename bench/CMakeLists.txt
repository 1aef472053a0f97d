add_library(bench_client STATIC client.c kernels.c)
target_include_directories(bench_client PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_client PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_executable(load synthetic/main.c synthetic/own_symbol.c synthetic/probes.c synthetic/shapes.c
                    synthetic/steps.c)
target_link_libraries(load PRIVATE bench_client)
