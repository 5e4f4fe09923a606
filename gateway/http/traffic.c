#include "gateway/http/traffic.h"

#include <sys/resource.h>

typedef enum {
    STRANGER, /* has shown no credential */
    SEATED,   /* in a signed-in request */
    RESTING,  /* kept alive after one */
    EVICTED,  /* shut down, and soon closed */
    CLASSES,
} Class;

typedef struct {
    GList link;
    Class class;
    int fd;
} Place;

struct Traffic {
    GMutex lock;
    GCond quiet;
    unsigned share;
    GQueue places[CLASSES]; /* oldest first */
    gint64 draining_since;
    TrafficCounts counts;
};

Traffic *traffic_new(void)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    Traffic *traffic = g_new0(Traffic, 1);
    traffic->share = MIN(TRAFFIC_SHARE, limit.rlim_cur / CLASSES);
    g_mutex_init(&traffic->lock);
    g_cond_init(&traffic->quiet);
    return traffic;
}

void traffic_free(Traffic *traffic)
{
    g_mutex_clear(&traffic->lock);
    g_cond_clear(&traffic->quiet);
    g_free(traffic);
}

unsigned traffic_share(const Traffic *traffic)
{
    return traffic->share;
}

unsigned traffic_connection_limit(const Traffic *traffic)
{
    return traffic->share * CLASSES;
}

static void move(Traffic *traffic, Place *place, Class class)
{
    g_queue_unlink(&traffic->places[place->class], &place->link);
    place->class = class;
    g_queue_push_tail_link(&traffic->places[class], &place->link);
}

/* The descriptor is still the connection's: the library closes it only after traffic_notice has had the lock. */
static void make_room(Traffic *traffic, Class class)
{
    if (traffic->places[class].length < traffic->share)
        return;
    Place *oldest = g_queue_peek_head(&traffic->places[class]);
    shutdown(oldest->fd, SHUT_RDWR);
    move(traffic, oldest, EVICTED);
    traffic->counts.evicted++;
}

void traffic_notice(void *data, struct MHD_Connection *connection, void **context,
                    enum MHD_ConnectionNotificationCode code)
{
    Traffic *traffic = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        make_room(traffic, STRANGER);
        Place *place = g_new0(Place, 1);
        place->link.data = place;
        place->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        g_queue_push_tail_link(&traffic->places[STRANGER], &place->link);
        traffic->counts.connections++;
        *context = place;
    } else {
        g_autofree Place *place = g_steal_pointer(context);
        g_queue_unlink(&traffic->places[place->class], &place->link);
        traffic->counts.connections--;
    }
}

static Place *place_of(const Request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

bool traffic_seat(Request *request)
{
    Traffic *traffic = request->traffic;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    Place *place = place_of(request);
    if (place->class == EVICTED || traffic->places[SEATED].length >= traffic->share)
        return false;
    move(traffic, place, SEATED);
    return true;
}

bool traffic_enter(Request *request)
{
    Traffic *traffic = request->traffic;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    request->running = traffic->draining_since == 0;
    traffic->counts.running += request->running;
    return request->running;
}

void traffic_leave(Request *request)
{
    Traffic *traffic = request->traffic;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    Place *place = place_of(request);
    if (place->class == SEATED) {
        make_room(traffic, RESTING);
        move(traffic, place, RESTING);
    }
    traffic->counts.replies[request->status / 100]++;
    traffic->counts.running -= request->running;
    if (traffic->draining_since)
        g_cond_signal(&traffic->quiet);
}

void traffic_drain(Traffic *traffic, int seconds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    traffic->draining_since = g_get_monotonic_time();
    gint64 end = traffic->draining_since + seconds * G_TIME_SPAN_SECOND;
    while (traffic->counts.running > 0 && g_cond_wait_until(&traffic->quiet, &traffic->lock, end)) {
    }
}

double traffic_seconds_draining(Traffic *traffic)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    return traffic->draining_since ? (double)(g_get_monotonic_time() - traffic->draining_since) / G_USEC_PER_SEC : 0;
}

TrafficCounts traffic_counts(Traffic *traffic)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traffic->lock);
    return traffic->counts;
}
