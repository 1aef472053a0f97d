/* GPU code inside a shared object, as nvcc leaves it. */
#define IMAGE(target) \
    ".version 8.7\n.target " target "\n.address_size 64\n.visible .entry plain() { ret; }\n"

__attribute__((visibility("default"))) const char for_all[] = IMAGE("sm_50");
__attribute__((visibility("default"))) const char for_newer[] = IMAGE("sm_120");
