/* The functions of glibc that the shim can fail. test_faults_coverage.py holds the library's
 * imports against these tables. */
#ifndef TRANCHE_TESTS_FAULTS_FALLIBLE_H
#define TRANCHE_TESTS_FAULTS_FALLIBLE_H

// clang-format off
/* X(name, how it fails, errno, where its file is named) */
#define FALLIBLE(X) \
    X(__cxa_atexit, MINUS_ONE, ENOMEM, NO_FILE) \
    X(__getdelim, MINUS_ONE, ENOMEM, NO_FILE) \
    X(__open_2, MINUS_ONE, EMFILE, PATH_1) \
    X(__pread_chk, MINUS_ONE, EIO, FD_1) \
    X(__read_chk, MINUS_ONE, EIO, FD_1) \
    X(__readlink_chk, MINUS_ONE, EIO, PATH_1) \
    X(__register_atfork, THE_ERRNO, ENOMEM, NO_FILE) \
    X(access, MINUS_ONE, EIO, PATH_1) \
    X(aligned_alloc, ZERO, ENOMEM, NO_FILE) \
    X(asprintf, MINUS_ONE, ENOMEM, NO_FILE) \
    X(calloc, ZERO, ENOMEM, NO_FILE) \
    X(chmod, MINUS_ONE, EIO, PATH_1) \
    X(close, AFTER_ALL, EIO, FD_1) \
    X(closedir, AFTER_ALL, EIO, NO_FILE) \
    X(connect, MINUS_ONE, ENOBUFS, NO_FILE) \
    X(dup2, MINUS_ONE, EMFILE, NO_FILE) \
    X(execve, MINUS_ONE, ENOMEM, PATH_1) \
    X(execvp, MINUS_ONE, ENOMEM, PATH_1) \
    X(execvpe, MINUS_ONE, ENOMEM, PATH_1) \
    X(faccessat, MINUS_ONE, EIO, PATH_2) \
    X(fchmod, MINUS_ONE, EIO, FD_1) \
    X(fclose, AFTER_ALL, EIO, NO_FILE) \
    X(fcntl, MINUS_ONE, ENOLCK, FD_1) \
    X(fdopen, ZERO, ENOMEM, FD_1) \
    X(flock, MINUS_ONE, ENOLCK, FD_1) \
    X(fopen, ZERO, EMFILE, PATH_1) \
    X(fork, MINUS_ONE, EAGAIN, NO_FILE) \
    X(fstat, MINUS_ONE, EIO, FD_1) \
    X(ftruncate, MINUS_ONE, EIO, FD_1) \
    X(getcwd, ZERO, ENOMEM, NO_FILE) \
    X(getdelim, MINUS_ONE, ENOMEM, NO_FILE) \
    X(getgrnam_r, THE_ERRNO, EIO, NO_FILE) \
    X(getgrouplist, MINUS_ONE, ENOMEM, NO_FILE) \
    X(getpwnam, ZERO, EIO, NO_FILE) \
    X(getpwnam_r, THE_ERRNO, EIO, NO_FILE) \
    X(getpwuid, ZERO, EIO, NO_FILE) \
    X(getpwuid_r, THE_ERRNO, EIO, NO_FILE) \
    X(getrlimit, MINUS_ONE, EPERM, NO_FILE) \
    X(getxattr, MINUS_ONE, EIO, PATH_1) \
    X(link, MINUS_ONE, ENOSPC, PATH_2) \
    X(lseek, MINUS_ONE, EIO, FD_1) \
    X(lstat, MINUS_ONE, EIO, PATH_1) \
    X(madvise, MINUS_ONE, EAGAIN, NO_FILE) \
    X(malloc, ZERO, ENOMEM, NO_FILE) \
    X(memfd_create, MINUS_ONE, EMFILE, NO_FILE) \
    X(mkdir, MINUS_ONE, ENOSPC, PATH_1) \
    X(mmap, MINUS_ONE, ENOMEM, FD_5) \
    X(mprotect, MINUS_ONE, ENOMEM, NO_FILE) \
    X(munmap, MINUS_ONE, ENOMEM, NO_FILE) \
    X(open, MINUS_ONE, EMFILE, PATH_1) \
    X(open_memstream, ZERO, ENOMEM, NO_FILE) \
    X(openat, MINUS_ONE, EMFILE, PATH_2) \
    X(opendir, ZERO, EMFILE, PATH_1) \
    X(pipe2, MINUS_ONE, EMFILE, NO_FILE) \
    X(posix_fallocate, THE_ERRNO, ENOSPC, FD_1) \
    X(prctl, MINUS_ONE, EPERM, NO_FILE) \
    X(pread, MINUS_ONE, EIO, FD_1) \
    X(pthread_create, THE_ERRNO, EAGAIN, NO_FILE) \
    X(pthread_key_create, THE_ERRNO, EAGAIN, NO_FILE) \
    X(pthread_setname_np, THE_ERRNO, EPERM, NO_FILE) \
    X(pthread_setspecific, THE_ERRNO, ENOMEM, NO_FILE) \
    X(pwrite, MINUS_ONE, ENOSPC, FD_1) \
    X(read, MINUS_ONE, EIO, FD_1) \
    X(readdir, ZERO, EIO, NO_FILE) \
    X(readlink, MINUS_ONE, EIO, PATH_1) \
    X(realloc, ZERO, ENOMEM, NO_FILE) \
    X(reallocarray, ZERO, ENOMEM, NO_FILE) \
    X(realpath, ZERO, EIO, PATH_1) \
    X(rename, MINUS_ONE, ENOSPC, PATH_2) \
    X(rmdir, MINUS_ONE, EIO, PATH_1) \
    X(setenv, MINUS_ONE, ENOMEM, NO_FILE) \
    X(setrlimit, MINUS_ONE, EPERM, NO_FILE) \
    X(signalfd, MINUS_ONE, EMFILE, NO_FILE) \
    X(socket, MINUS_ONE, EMFILE, NO_FILE) \
    X(socketpair, MINUS_ONE, EMFILE, NO_FILE) \
    X(stat, MINUS_ONE, EIO, PATH_1) \
    X(statvfs, MINUS_ONE, EIO, PATH_1) \
    X(strdup, ZERO, ENOMEM, NO_FILE) \
    X(syscall, MINUS_ONE, 0, NO_FILE) \
    X(unlink, MINUS_ONE, EIO, PATH_1) \
    X(unlinkat, MINUS_ONE, EIO, PATH_2) \
    X(write, MINUS_ONE, ENOSPC, FD_1)

/* What is reached through `syscall`. X(name, errno, where its file is named) */
#define SYSTEM_CALLS(X) \
    X(capget, EPERM, NO_FILE) \
    X(faccessat, EIO, PATH_2) \
    X(fstat, EIO, FD_1) \
    X(fstatfs, EIO, FD_1) \
    X(futex, EINTR, NO_FILE) \
    X(getdents64, EIO, FD_1) \
    X(getgroups, EINVAL, NO_FILE) \
    X(lseek, EIO, FD_1) \
    X(newfstatat, EIO, PATH_2) \
    X(openat, EMFILE, PATH_2) \
    X(pread64, EIO, FD_1) \
    X(process_vm_readv, EPERM, NO_FILE) \
    X(process_vm_writev, EPERM, NO_FILE) \
    X(read, EIO, FD_1) \
    X(readlinkat, EIO, PATH_2) \
    X(renameat2, ENOSPC, NO_FILE) \
    X(statfs, EIO, PATH_1) \
    X(uname, EPERM, NO_FILE) \
    X(write, ENOSPC, FD_1)
// clang-format on

#endif
