/* Reaching NVIDIA's libraries as they are outside any tenant. For the program only. */
#ifndef TRANCHE_DRIVER_BARE_H
#define TRANCHE_DRIVER_BARE_H

/* dlsym, passing over a preloaded Tranche. */
void *bare_symbol(void *library, const char *name);

#endif
