/* Preloaded into codegenie, this stops it at a chosen write, so that a test can kill it exactly there.
 *
 * STOP_FILE   what the path must hold
 * STOP_LINES  how many lines the file must have already, or else
 * STOP_WRITE  how many such writes to let pass first
 * STOP_AFTER  how many halves of the write to let through: 0, 1 or 2
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int lines_in(const char *path) {
    FILE *file = fopen(path, "r");
    int count = 0;
    for (int byte; file && (byte = getc(file)) != EOF;) count += byte == '\n';
    if (file) fclose(file);
    return count;
}

ssize_t write(int descriptor, const void *bytes, size_t length) {
    static int writes;
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const char *file = getenv("STOP_FILE"), *lines = getenv("STOP_LINES");
    if (file && readlink(link, path, sizeof path - 1) > 0 && strstr(path, file) &&
        (lines ? lines_in(path) == atoi(lines) : writes++ == atoi(getenv("STOP_WRITE")))) {
        syscall(SYS_write, descriptor, bytes, length * (size_t)atoi(getenv("STOP_AFTER")) / 2);
        raise(SIGSTOP);
    }
    return syscall(SYS_write, descriptor, bytes, length);
}
