add_library(launches_images SHARED images.c)
set_target_properties(launches_images PROPERTIES OUTPUT_NAME images PREFIX "")
# The tests load two copies, whose symbols the address sanitizer would take for one.
target_compile_options(launches_images PRIVATE -fno-sanitize=all)
