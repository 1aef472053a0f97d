/* Makes the CUDA and NVML calls that it reads, so that a test can write them in Python.
 *
 * A line is a thread's number, a function's name, and its arguments:
 *
 *   123    a word
 *   xHEX   a pointer to these bytes
 *   pHEX   a kernel's parameters, with commas between them
 *
 * The answer is the thread's number, the result, and what each x argument then holds. Threads run
 * side by side, and each has one call at a time. But after load_plugin a thread goes on obeying
 * lines from inside the plugin's constructor, and answers for the load at leave_constructor. */
#include "base/units.h"
#include "driver/cuda_types.h"
#include "plugin.h"
#include "tap.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 16,
    MOST_ARGUMENTS = 12,
    MOST_FUNCTIONS = 256
};

/* Every parameter of the driver's is passed as one word, and extra words do no harm. */
typedef uintptr_t word;
typedef word any_fn(word, word, word, word, word, word, word, word, word, word, word, word);

struct argument {
    char form;
    void *bytes;
    size_t length;
    void *parameters[MOST_ARGUMENTS]; /* into the bytes */
};

static _Noreturn void give_up(const char *why, const char *what)
{
    fprintf(stderr, "caller: %s: %s\n", why, what);
    _exit(1);
}

static void *ask_loader(const char *name)
{
    bool nvml = strncmp(name, "nvml", 4) == 0;
    void *library = dlopen(nvml ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_NOW);
    void *address = library ? dlsym(library, name) : NULL;
    if (!address)
        give_up("no such function", name);
    return address;
}

/* Asks the loader only the first time, since another thread may be holding its lock. */
static void *find(const char *name)
{
    static struct {
        char name[64];
        void *_Atomic address; /* set after the name */
    } known[MOST_FUNCTIONS];
    static atomic_size_t count;
    for (size_t i = 0; i < MOST_FUNCTIONS && i < count; i++) {
        if (known[i].address && strcmp(known[i].name, name) == 0)
            return known[i].address;
    }
    void *address = ask_loader(name);
    size_t place = count++;
    if (place < MOST_FUNCTIONS) {
        snprintf(known[place].name, sizeof known[place].name, "%s", name);
        known[place].address = address;
    }
    return address;
}

/* Sends the descriptor, or with -1 receives one and returns it. */
static int pass_descriptor(int socket, int fd)
{
    char byte = 0;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control, &header, sizeof header);
    memcpy(control + CMSG_LEN(0), &fd, sizeof fd);
    if ((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) != 1)
        give_up("cannot pass a descriptor", strerror(errno));
    memcpy(&fd, control + CMSG_LEN(0), sizeof fd);
    return fd;
}

/* The one call that takes a structure by value. */
static CUresult open_ipc(CUdeviceptr *address, const void *bytes)
{
    struct handle {
        char bytes[64];
    } handle;
    if (!bytes)
        give_up("no handle", "open_ipc");
    memcpy(&handle, bytes, sizeof handle);
    return ((CUresult(*)(CUdeviceptr *, struct handle, unsigned))find("cuIpcOpenMemHandle_v2"))(
        address, handle, 1);
}

/* Takes and frees blocks of changing sizes, for a test to disturb another process with. */
static CUresult churn(word rounds)
{
    CUresult (*allocate)(CUdeviceptr *, size_t) = find("cuMemAlloc_v2");
    CUresult (*release)(CUdeviceptr) = find("cuMemFree_v2");
    CUdeviceptr addresses[3] = {0};
    CUresult result = CUDA_SUCCESS;
    for (word i = 0; i < rounds && result == CUDA_SUCCESS; i++) {
        CUdeviceptr *address = &addresses[i % COUNT_OF(addresses)];
        release(*address);
        result = allocate(address, (2 + (i * i % 61)) * MIB_BYTES);
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    }
    return result;
}

static const char *text_of(const struct argument *argument)
{
    if (!argument->bytes)
        give_up("no text", "an argument is missing");
    return argument->bytes;
}

static word call_tap(const char *name, const word *w, const struct argument *arguments)
{
    ((void (*)(observer_fn *))find("simObserveCalls"))(tap_observe);
    if (strcmp(name, "tap_count") == 0)
        return tap_count(text_of(&arguments[0]));
    if (strcmp(name, "tap_count_urgent_streams") == 0)
        return tap_count_urgent_streams();
    if (strcmp(name, "tap_is_holding") == 0)
        return tap_is_holding();
    if (strcmp(name, "tap_hold") == 0)
        tap_hold(text_of(&arguments[0]), w[1], w[2]);
    else if (strcmp(name, "tap_let_go") == 0)
        tap_let_go();
    else if (strcmp(name, "tap_call_back") == 0)
        tap_call_back(find("cuMemGetInfo_v2"));
    else
        give_up("no such function", name);
    return 0;
}

static word call(const char *name, const word *w, const struct argument *arguments)
{
    if (strncmp(name, "tap_", 4) == 0)
        return call_tap(name, w, arguments);
    if (strcmp(name, "look_up") == 0)
        return find(text_of(&arguments[0])) == NULL;
    if (strcmp(name, "load_plugin") == 0)
        return dlopen(text_of(&arguments[0]), RTLD_NOW) == NULL;
    if (strcmp(name, "store") == 0) {
        atomic_store((atomic_uint *)w[0], (unsigned)w[1]); // NOLINT(performance-no-int-to-ptr)
        return 0;
    }
    if (strcmp(name, "pass_descriptor") == 0)
        return (word)pass_descriptor((int)w[0], (int)w[1]);
    if (strcmp(name, "close") == 0)
        return (word)close((int)w[0]);
    if (strcmp(name, "open_ipc") == 0)
        return open_ipc(arguments[0].bytes, arguments[1].bytes);
    if (strcmp(name, "churn") == 0)
        return churn(w[0]);
    if (strcmp(name, "exec") == 0)
        return (word)execlp("cat", "cat", NULL);
    word result = ((any_fn *)find(name))(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                                         w[10], w[11]);
    /* The simulator's own functions return sizes. */
    return strncmp(name, "sim", 3) == 0 ? result : (uint32_t)result;
}

static word parse(const char *text, struct argument *argument)
{
    argument->form = *text;
    if (*text != 'x' && *text != 'p')
        return strtoull(text, NULL, 10);
    unsigned char *bytes = argument->bytes = calloc(strlen(++text) + 1, 1);
    if (!bytes)
        give_up("out of memory", text);
    argument->parameters[0] = bytes;
    for (size_t count = 1; text[0] && text[1]; text += 2) {
        if (*text == ',' && count < MOST_ARGUMENTS) {
            argument->parameters[count++] = bytes + argument->length;
            text++;
        }
        bytes[argument->length++] = (unsigned char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    }
    return argument->form == 'x' ? (word)bytes : (word)argument->parameters;
}

static void obey(char *line)
{
    word words[MOST_ARGUMENTS] = {0};
    struct argument arguments[MOST_ARGUMENTS] = {0};
    char *rest = NULL;
    const char *number = strtok_r(line, " \n", &rest);
    const char *name = strtok_r(NULL, " \n", &rest);
    const char *text = NULL;
    for (int i = 0; i < MOST_ARGUMENTS && (text = strtok_r(NULL, " \n", &rest)); i++)
        words[i] = parse(text, &arguments[i]);
    word result = call(name, words, arguments);

    flockfile(stdout);
    printf("%s %" PRIuPTR, number, result);
    for (int i = 0; i < MOST_ARGUMENTS; i++) {
        if (arguments[i].form == 'x')
            printf(" x");
        for (size_t at = 0; arguments[i].form == 'x' && at < arguments[i].length; at++)
            printf("%02x", ((const unsigned char *)arguments[i].bytes)[at]);
        free(arguments[i].bytes); // NOLINT(clang-analyzer-unix.Malloc): only parse sets it
    }
    puts("");
    fflush(stdout);
    funlockfile(stdout);
}

static _Thread_local FILE *input; /* NULL in the main thread */

static void *serve(void *argument)
{
    input = argument;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, input) > 0 && !strstr(line, " leave_constructor");)
        obey(line);
    free(line);
    return NULL;
}

void plugin_constructing(void)
{
    if (!input)
        give_up("the main thread cannot load the plugin", "it hands out the lines");
    serve(input);
}

/* Returns the pipe to a new thread. */
static FILE *start_thread(void)
{
    int ends[2];
    pthread_t thread;
    if (pipe2(ends, O_CLOEXEC) != 0 ||
        pthread_create(&thread, NULL, serve, fdopen(ends[0], "r")) != 0)
        give_up("cannot start a thread", strerror(errno));
    pthread_detach(thread);
    return fdopen(ends[1], "w");
}

/* Thread 0 is the main one. */
int main(void)
{
    static FILE *pipes[MOST_THREADS];
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        size_t number = strtoul(line, NULL, 10) % MOST_THREADS;
        if (number == 0) {
            obey(line);
            continue;
        }
        if (!pipes[number])
            pipes[number] = start_thread();
        fputs(line, pipes[number]);
        fflush(pipes[number]);
    }
    free(line);
    return 0;
}
