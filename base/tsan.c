/* For `make SANITIZE=thread` only. GLib builds its mutexes, reference counts and queues inside a library that
 * ThreadSanitizer does not instrument, so everything that they guard would be reported as a race. These definitions
 * take the place of GLib's, call them, and tell the sanitizer of the order that they impose, and of no more. */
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

/* What a thread did with a box comes before the box's end, in whichever thread that happens. */
static _Thread_local GDestroyNotify box_clear;

static void end_box(void *box)
{
    __tsan_acquire(box);
    if (box_clear)
        box_clear(box);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    __tsan_release(mem_block);
    box_clear = clear_func;
    GLIB_OWN(g_atomic_rc_box_release_full)(mem_block, end_box);
}

/* The macros around the next three read the same addresses atomically, which the sanitizer does see. */
typedef struct {
    GOnce *once;
    GThreadFunc make;
    void *data;
} OnceCall;

static void *make_once(void *data)
{
    OnceCall *call = data;
    void *made = call->make(call->data);
    __tsan_release((void *)&call->once->status);
    return made;
}

gpointer g_once_impl(GOnce *once, GThreadFunc func, gpointer arg)
{
    void *made = GLIB_OWN(g_once_impl)(once, make_once, &(OnceCall){ once, func, arg });
    __tsan_acquire((void *)&once->status);
    return made;
}

gboolean(g_once_init_enter)(volatile void *location)
{
    gboolean first = GLIB_OWN(g_once_init_enter)(location);
    __tsan_acquire((void *)location);
    return first;
}

void(g_once_init_leave)(volatile void *location, gsize result)
{
    __tsan_release((void *)location);
    GLIB_OWN(g_once_init_leave)(location, result);
}

/* A pool's task comes after its push, and before the pool's end. What GLib allocates to carry it is not watched. */
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

static char tasks_ended;

static void run_task(void *task, void *function)
{
    __tsan_acquire(task);
    ((GFunc)function)(task, NULL);
    __tsan_release(&tasks_ended);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive, GError **error)
{
    g_assert(!user_data);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    GThreadPool *pool = GLIB_OWN(g_thread_pool_new)(run_task, func, max_threads, exclusive, error);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    return pool;
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
    __tsan_release(data);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    gboolean pushed = GLIB_OWN(g_thread_pool_push)(pool, data, error);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    return pushed;
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    GLIB_OWN(g_thread_pool_free)(pool, immediate, wait_);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    __tsan_acquire(&tasks_ended);
}

/* Jansson counts references atomically, but first reads the count plainly, to see whether the value is a constant. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race_top:^json_incref$\nrace_top:^json_decref$\n";
}

/* GLib makes the lock of its errors on first use, and publishes it in a way that the sanitizer cannot see either. */
__attribute__((constructor)) static void make_error_lock(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}
#endif
