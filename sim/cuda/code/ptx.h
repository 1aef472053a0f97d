/* What the simulator reads of a PTX text: its entries and its variables. */
#ifndef TRANCHE_SIM_CUDA_CODE_PTX_H
#define TRANCHE_SIM_CUDA_CODE_PTX_H

#include "cuda/memory/footprint.h"

struct slot {
    uint64_t offset, bytes;
};

struct entry {
    char *name;
    struct slot *parameters; /* as they lie when packed */
    size_t parameter_count;
    uint64_t parameter_bytes;
    struct kernel_needs needs;
    unsigned registers;    /* what .maxnreg allows is taken to be used */
    uint64_t shared_bytes; /* static */
    /* From .maxntid, .reqntid and .reqnctapercluster; zeros where there is none. */
    unsigned most_block[3], block[3], cluster[3];
    unsigned most_cluster_blocks; /* from .maxclusterrank, or 0 */
    bool needs_cluster;
};

struct variable {
    char *name;
    bool managed;
    struct slot slot; /* among the plain variables, or among the managed */
};

struct ptx {
    struct entry *entries;
    struct variable *variables;
    size_t entry_count, variable_count;
    uint64_t code_bytes, plain_bytes, managed_bytes;
    unsigned target; /* 90 for sm_90 */
};

CUresult ptx_read(const void *text, struct ptx **ptx);
CUresult ptx_read_file(const char *path, struct ptx **ptx);
void ptx_free(struct ptx *ptx);

CUresult ptx_find_entry(const struct ptx *ptx, const char *name, size_t *index);
CUresult ptx_find_variable(const struct ptx *ptx, const char *name,
                           const struct variable **variable);

#endif
