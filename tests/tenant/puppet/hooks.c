#include "puppet.h"

const Command hook_commands[] = {{0}};
