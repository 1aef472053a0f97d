/* A client of NVML that speaks as the puppet does: a command on a line, and numbers in answer. It
 * opens NVML as pynvml and nvidia-smi do, and leaves CUDA alone until told to `take`. */
#include "base/units.h"
#include "client.h"
#include "driver/nvml_real.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_ENTRIES = 32,
    UNWRITTEN = 0x5a,
    UNTOUCHED_ERRNO = ENOTTY + 1000,
    CROWD_THREADS = 8,
    CROWD_ROUNDS = 300,
    CROWD_FORKS = 20,
    CROWD_STACK_BYTES = 24 << 10,
    MOST_DESCRIPTORS = 256
};

typedef nvmlReturn_t (*list_fn)(nvmlDevice_t device, unsigned *count, void *entries);

static void *nvml;
static nvmlDevice_t card;
static char *operands;
static bool errno_was_kept;

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "monitor: %s\n", otherwise);
        exit(1);
    }
}

static const char *next_word(void)
{
    const char *word = strtok_r(NULL, " \n", &operands);
    require(word != NULL, "an operand is missing");
    return word;
}

static long long next_number(void)
{
    return strtoll(next_word(), NULL, 10);
}

static void answer(unsigned long long number)
{
    printf("%llu ", number);
}

static void *function(const char *name)
{
    void *address = dlsym(nvml, name);
    require(address != NULL, "NVML lacks a function");
    return address;
}

static void start(void)
{
    answer(((nvmlReturn_t(*)(void))function("nvmlInit_v2"))());
}

static void stop(void)
{
    answer(((nvmlReturn_t(*)(void))function("nvmlShutdown"))());
}

/* INDEX: chooses the card. A wrong index leaves a null handle. */
static void choose(void)
{
    card = NULL;
    answer(((nvmlReturn_t(*)(unsigned, nvmlDevice_t *))function("nvmlDeviceGetHandleByIndex_v2"))(
        (unsigned)next_number(), &card));
}

/* HAS_STRUCT -> result, total, used, free */
static void memory(void)
{
    nvmlMemory_t shown = {0};
    nvmlMemory_t *to = next_number() ? &shown : NULL;
    nvmlDeviceGetMemoryInfo_fn get = function("nvmlDeviceGetMemoryInfo");
    errno = UNTOUCHED_ERRNO;
    nvmlReturn_t result = get(card, to);
    errno_was_kept = errno == UNTOUCHED_ERRNO;
    answer(result);
    answer(shown.total);
    answer(shown.used);
    answer(shown.free);
}

/* VERSION, or 0 for no struct -> result, total, used, free, reserved, version */
static void memory_v2(void)
{
    nvmlMemory_v2_t shown = {.version = (unsigned)next_number()};
    nvmlDeviceGetMemoryInfo_v2_fn get = function("nvmlDeviceGetMemoryInfo_v2");
    answer(get(card, shown.version ? &shown : NULL));
    answer(shown.total);
    answer(shown.used);
    answer(shown.free);
    answer(shown.reserved);
    answer(shown.version);
}

static nvmlProcessDetail_v1_t entries[MOST_ENTRIES];

/* -> result, count, and for each entry: PID, bytes, both instances (0 where it has none) */
static void answer_list(nvmlReturn_t result, unsigned count, size_t room, size_t entry_bytes)
{
    const unsigned char *bytes = (const unsigned char *)entries;
    for (size_t at = room * entry_bytes; at < sizeof entries; at++)
        require(bytes[at] == UNWRITTEN, "the list overran its room");
    answer(result);
    answer(count);
    for (size_t i = 0; result == NVML_SUCCESS && i < count; i++) {
        nvmlProcessDetail_v1_t entry = {0};
        memcpy(&entry, bytes + (i * entry_bytes), entry_bytes);
        require(entry.usedGpuCcProtectedMemory == 0, "a field was left unwritten");
        answer(entry.pid);
        answer(entry.usedGpuMemory);
        answer(entry.gpuInstanceId);
        answer(entry.computeInstanceId);
    }
}

/* FUNCTION ROOM HAS_ARRAY, where a room of -1 is a null count */
static void list(void)
{
    const char *name = next_word();
    long long room = next_number();
    unsigned count = room < 0 ? 0 : (unsigned)room;
    void *to = next_number() ? entries : NULL;
    memset(entries, UNWRITTEN, sizeof entries);
    nvmlReturn_t result = ((list_fn)function(name))(card, room < 0 ? NULL : &count, to);
    answer_list(result, count, (size_t)max_i64(room, 0),
                strchr(name, '_') ? sizeof(nvmlProcessInfo_t) : sizeof(nvmlProcessInfo_v1_t));
}

/* VERSION MODE ROOM HAS_ARRAY, where a room of -1 is a null list */
static void details(void)
{
    nvmlProcessDetailList_t shown = {.version = (unsigned)next_number()};
    shown.mode = (unsigned)next_number();
    long long room = next_number();
    shown.numProcArrayEntries = room < 0 ? 0 : (unsigned)room;
    shown.procArray = next_number() ? entries : NULL;
    memset(entries, UNWRITTEN, sizeof entries);
    nvmlDeviceGetRunningProcessDetailList_fn get =
        function("nvmlDeviceGetRunningProcessDetailList");
    nvmlReturn_t result = get(card, room < 0 ? NULL : &shown);
    answer_list(result, shown.numProcArrayEntries, (size_t)max_i64(room, 0), sizeof *entries);
}

/* BYTES: starts CUDA on the first device, and allocates. */
static void take(void)
{
    CUdeviceptr address = 0;
    client_open(0);
    CHECK(cu.cuMemAlloc(&address, (size_t)next_number()));
}

/* The child answers this and all later commands. */
static void hand_over(void)
{
    pid_t child = fork();
    int status = 0;
    if (child == 0)
        return;
    require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
    _exit(0);
}

static void set_variable(void)
{
    const char *name = next_word();
    setenv(name, next_word(), 1);
}

static void close_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
        close(fd);
}

static void errno_kept(void)
{
    answer(errno_was_kept);
}

static struct {
    unsigned long long total_bytes, used_bytes, processes;
    nvmlDeviceGetMemoryInfo_v2_fn get_memory;
    list_fn get_list;
    atomic_bool forks_are_done;
    atomic_uint wrong_answers;
} crowd;

static bool sees_what_is_expected(void)
{
    nvmlMemory_v2_t shown = {.version = nvmlMemory_v2};
    nvmlProcessInfo_t processes[MOST_ENTRIES];
    unsigned count = MOST_ENTRIES;
    return crowd.get_memory(card, &shown) == NVML_SUCCESS && shown.total == crowd.total_bytes &&
           shown.used == crowd.used_bytes &&
           crowd.get_list(card, &count, processes) == NVML_SUCCESS && count == crowd.processes;
}

static void *keep_asking(void *unused)
{
    for (int round = 0; round < CROWD_ROUNDS || !crowd.forks_are_done; round++)
        crowd.wrong_answers += !sees_what_is_expected();
    return unused;
}

/* TOTAL USED PROCESSES -> how many answers were wrong, of threads with small stacks and of children
 * forked among them */
static void ask_in_a_crowd(void)
{
    crowd.total_bytes = (unsigned long long)next_number();
    crowd.used_bytes = (unsigned long long)next_number();
    crowd.processes = (unsigned long long)next_number();
    crowd.get_memory = function("nvmlDeviceGetMemoryInfo_v2");
    crowd.get_list = function("nvmlDeviceGetComputeRunningProcesses_v3");

#ifdef __SANITIZE_ADDRESS__
    /* Only the first query allocates, and this sanitizer's allocator, unlike glibc's, can be left
     * locked in a child that is forked meanwhile. */
    crowd.wrong_answers += !sees_what_is_expected();
#endif
    pthread_t threads[CROWD_THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, CROWD_STACK_BYTES);
    for (size_t i = 0; i < CROWD_THREADS; i++)
        require(pthread_create(&threads[i], &small, keep_asking, NULL) == 0, "no thread");
    for (int i = 0; i < CROWD_FORKS; i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0)
            _exit(!sees_what_is_expected());
        crowd.wrong_answers += waitpid(child, &status, 0) != child || status != 0;
    }
    crowd.forks_are_done = true;
    for (size_t i = 0; i < CROWD_THREADS; i++)
        pthread_join(threads[i], NULL);
    answer(crowd.wrong_answers);
}

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {{"start", start},
                {"stop", stop},
                {"choose", choose},
                {"memory", memory},
                {"memory_v2", memory_v2},
                {"list", list},
                {"details", details},
                {"take", take},
                {"fork", hand_over},
                {"set_variable", set_variable},
                {"close_descriptors", close_descriptors},
                {"errno_kept", errno_kept},
                {"crowd", ask_in_a_crowd}};

int main(void)
{
    nvml = dlopen(NVML_SONAME, RTLD_NOW);
    require(nvml != NULL, "there is no NVML");
    /* Unbuffered, so that a child can take over the input. */
    setvbuf(stdin, NULL, _IONBF, 0);
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        const char *name = strtok_r(line, " \n", &operands);
        size_t i = 0;
        while (name && i < COUNT_OF(commands) && strcmp(commands[i].name, name) != 0)
            i++;
        require(name && i < COUNT_OF(commands), "no such command");
        commands[i].run();
        puts("");
        fflush(stdout);
    }
    return 0;
}
