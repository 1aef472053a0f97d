add_executable(caller caller.c)
target_link_libraries(caller PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS model/*.c)
add_executable(model ${sources})
target_include_directories(model PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(model PRIVATE base sim_cuda Threads::Threads)
