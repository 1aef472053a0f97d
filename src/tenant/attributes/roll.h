/* The functions and kernels that we know of, and what the program has set on each. The caller holds
 * the roll's lock, which is never held across a call to the driver.
 *
 * A kernel's settings reach its functions, and a function's override them. The driver does not say
 * which kernel a function is of, so all that share a name are one family, and taken to be related.
 */
#ifndef TRANCHE_TENANT_ATTRIBUTES_ROLL_H
#define TRANCHE_TENANT_ATTRIBUTES_ROLL_H

#include "tenant/session.h"

#define ROLL_NO_DEVICE (-1)

/* Of a function, or of a kernel on one device. */
struct setting {
    struct subject *subject;
    struct setting *next;
    CUdevice ordinal; /* ROLL_NO_DEVICE for a function */
    bool busy;        /* a thread is in the driver about it, and it stays on the roll meanwhile */

    /* The program has set this size, and the driver, which allows at least as much, was not told.
     */
    bool owed;
    int shared_bytes;

    uint32_t told;        /* a bit for each attribute that the driver has had a value for */
    unsigned cache_epoch; /* as it was when one of them was last set */
};

struct subject {
    void *handle;
    bool is_kernel;
    const void *home; /* its module or library, or NULL where the driver does not say */
    uint64_t serial;
    struct family *family;
    struct subject *next; /* of its kind in the family */
    struct setting *settings;
};

struct family {
    uint64_t key;
    struct subject *functions, *kernels;

    /* Calls that lower a kernel's size, and so that of functions with none of their own. */
    unsigned lowerings_begun, lowerings_ended;
};

/* The thread is in the driver for us, where a profiler may make calls of its own. */
extern STATIC_TLS bool roll_is_calling;

void roll_lock(void);
void roll_unlock(void);

/* Each gives the lock up for a while, after which only a claimed setting is known to be there. */
void roll_leave_for_driver(void);
void roll_return_from_driver(void);
void roll_await_release(void);

void roll_claim(struct setting *setting);
void roll_release(struct setting *setting);

struct subject *roll_find(const void *handle);

/* Enters a valid handle, or finds it entered. It gives the lock up for a while. NULL when the host
 * is out of memory, or the driver withholds its name. */
struct subject *roll_enter(void *handle, bool is_kernel);

struct setting *roll_setting(const struct subject *subject, CUdevice ordinal);
struct setting *roll_add_setting(struct subject *subject, CUdevice ordinal);

/* Which subjects to strike off: those entered before `serial` that `matches` picks. */
struct striking {
    uint64_t serial;
    bool (*matches)(const struct subject *subject, const void *home);
    const void *home;
};
uint64_t roll_next_serial(void);

/* Strikes off all that are neither busy nor owed. Returns a setting that keeps one on, or NULL. */
struct setting *roll_strike(const struct striking *striking);

#endif
