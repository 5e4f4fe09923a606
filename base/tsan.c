/* For `make SANITIZE=thread` only. GLib builds its mutex on futexes, inside a library that ThreadSanitizer does not
 * instrument, so everything that one guards would be reported as a race. These definitions take the place of GLib's,
 * call them, and tell the sanitizer of the order that they impose. */
#include <glib.h>

#ifdef __SANITIZE_THREAD__
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#define GLIB_OWN(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

void g_mutex_lock(GMutex *mutex)
{
    GLIB_OWN(g_mutex_lock)(mutex);
    __tsan_acquire(mutex);
}

void g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    GLIB_OWN(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    __tsan_release(mutex);
    GLIB_OWN(g_cond_wait)(cond, mutex);
    __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    __tsan_release(mutex);
    gboolean signalled = GLIB_OWN(g_cond_wait_until)(cond, mutex, end_time);
    __tsan_acquire(mutex);
    return signalled;
}

/* GLib makes the lock of its errors on first use, and publishes it in a way that the sanitizer cannot see either. */
__attribute__((constructor)) static void make_error_lock(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}
#endif
