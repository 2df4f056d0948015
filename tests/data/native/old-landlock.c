/* Preloaded into dsh, this makes the kernel seem to have version 4 of Landlock, as Linux 6.8 does. */

#define _GNU_SOURCE
#include <dlfcn.h>

enum { CREATE_RULESET = 444, ASK_VERSION = 1, VERSION = 4 };

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long (*real)(long, ...);
    if (number == CREATE_RULESET && (int)c == ASK_VERSION) {
        return VERSION;
    }
    if (!real) {
        real = dlsym(RTLD_NEXT, "syscall");
    }
    return real(number, a, b, c, d, e, f);
}
