/* What the TRANCHE_SIM_* variables ask for. */
#ifndef TRANCHE_SIM_MACHINE_SETTINGS_H
#define TRANCHE_SIM_MACHINE_SETTINGS_H

#include "base/error.h"
#include "driver/cuda_types.h"

#define MIB (UINT64_C(1) << 20)

enum {
    MAX_CARDS = 16,
    SM_THREADS = 2048,
    FIRST_MAJOR_WITH_CLUSTERS = 9,
    UUID_TEXT_BYTES = 41,
    USUAL_DRIVER = 13000,
    NEWEST_DRIVER = 13020
};

struct card_model {
    const char *key;
    const char *name;
    int sms, major, minor;
    uint64_t total_bytes;    /* as CUDA reports it */
    uint64_t physical_bytes; /* as NVML does */
    uint64_t context_bytes;  /* with its default stacks */
    unsigned idle_watts, limit_watts, sm_mhz, memory_mhz, pcie_generation;
    bool has_hbm; /* and with it a thermometer on the memory, and NVLink */
};

enum nvml_pids {
    PIDS_OWN,
    PIDS_FOREIGN,
    PIDS_EMPTY,
    PIDS_UNSUPPORTED
};

enum mps_fault {
    MPS_WORKS,
    MPS_NO_DAEMON,
    MPS_NO_SERVER,
    MPS_NO_JOIN
};

struct settings {
    const struct card_model *model;
    int gpu_count;  /* the physical cards */
    int card_count; /* with the MIG instances */
    int driver_version;
    enum nvml_pids nvml_pids;
    enum mps_fault mps_fault;
    char fail_function[64]; /* empty for any CUDA function */
    long fail_call;         /* 0 for none */
    bool hangs;             /* that call never returns */
};

extern struct settings settings;

/* A bad variable leaves its default in place. */
bool settings_load(struct error *error);

CUuuid card_uuid(int card);
void card_uuid_text(int card, char text[UUID_TEXT_BYTES]);

/* One line on stderr. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
