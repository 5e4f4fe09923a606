/* Who holds the listener's threads. Connections fall into three classes with a share each, so that no number of
 * slow or silent strangers can take a place from a client that has signed in: when a waiting class is full, its
 * oldest connection is closed. */
#pragma once
#include "gateway/http/request.h"

/* Each class's share. It shrinks if the process may not open four times as many descriptors. */
#define TRAFFIC_SHARE 512

Traffic *traffic_new(void);
void traffic_free(Traffic *traffic);
unsigned traffic_share(const Traffic *traffic);
unsigned traffic_connection_limit(const Traffic *traffic);

/* An MHD_NotifyConnectionCallback, whose data is the Traffic. */
void traffic_notice(void *data, struct MHD_Connection *connection, void **context,
                    enum MHD_ConnectionNotificationCode code);

/* Gives a signed-in request a place that it cannot lose. False if all are taken. */
bool traffic_seat(Request *request);

/* Brackets a handler and its reply. traffic_enter is false once the drain has begun; traffic_leave ends every
 * request, whether it entered or not. */
bool traffic_enter(Request *request);
void traffic_leave(Request *request);

/* Refuses new requests, and waits at most `seconds` for those that are running. */
void traffic_drain(Traffic *traffic, int seconds);
double traffic_seconds_draining(Traffic *traffic);

typedef struct {
    guint64 connections, running, evicted;
    guint64 replies[6]; /* by the status's first digit */
} TrafficCounts;

TrafficCounts traffic_counts(Traffic *traffic);
