/* The owner's browsers, known by two cookies that are stored hashed. The session cookie opens the console. The
 * device cookie opens nothing: it only gives a browser that has signed in before a login throttle of its own. */
#pragma once
#include "gateway/http/request.h"

#define SESSION_HOURS 12
#define DEVICE_DAYS 365

/* Whether the request has a live session; if so, sets request->csrf. False with no error if it has none. */
bool session_resume(Request *request, GError **error);

/* Whether the X-CSRF-Token header, or else the form's `csrf` field, holds the session's token. */
bool session_check_csrf(Request *request);

/* Call it once the password has been checked. */
bool session_open(Request *request, GError **error);
bool session_close(Request *request, GError **error);

/* A name for this browser if it has signed in before, else NULL. */
char *session_device(Request *request);
