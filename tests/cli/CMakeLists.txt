add_library(listing_nvml SHARED listing_nvml.c)
set_target_properties(listing_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)
