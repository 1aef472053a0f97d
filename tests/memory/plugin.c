#include "plugin.h"

__attribute__((constructor)) static void construct(void)
{
    plugin_constructing();
}
