#ifndef TRANCHE_TESTS_MEMORY_PLUGIN_H
#define TRANCHE_TESTS_MEMORY_PLUGIN_H

/* The program defines it, and the plugin's constructor calls it with the loader's lock held. */
__attribute__((visibility("default"))) void plugin_constructing(void);

#endif
