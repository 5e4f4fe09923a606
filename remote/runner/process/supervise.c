#include "remote/runner/process/supervise.h"

#include "base/fd.h"
#include "remote/runner/job/duty.h"
#include "remote/runner/process/channel.h"

#include <unistd.h>

typedef struct {
    const json_t *order;
    Run *run;
    Duty *duty;
    int channel; /* -1 once the runner has its answer, or has gone */
    bool cancelled;
    GError *unrecorded; /* why it could not become a job */
} Watch;

bool supervise_refuse(int channel, const GError *error)
{
    json_auto_t *reply = json_pack("{s:o, s:b}", "error", json_from_error(error), "again", true);
    return channel_send(channel, reply, NULL, -1);
}

static gint64 after_start(const Watch *watch, gint64 milliseconds)
{
    return watch->run->started + milliseconds * G_TIME_SPAN_MILLISECOND;
}

/* Time spent paused does not count, and the daemons of a command that has exited have no limit. */
static gint64 end_of_time(const Watch *watch)
{
    const Duty *duty = watch->duty;
    if (duty->paused_since || watch->run->ended)
        return G_MAXINT64;
    return after_start(watch, field_int(duty->plan, "timeout_ms", field_int(watch->order, "ms", 0))) + duty->paused_for;
}

static bool is_stopped(const Watch *watch)
{
    return watch->cancelled || watch->duty->stop_wished || watch->run->dismissed;
}

static bool must_end(const Watch *watch)
{
    return is_stopped(watch) || g_get_monotonic_time() >= end_of_time(watch);
}

static void turn(Watch *watch, gint64 until)
{
    struct pollfd others[RUN_OTHERS] = { { watch->channel, POLLIN }, { watch->duty->control, POLLIN } };
    run_turn(watch->run, MIN(until, end_of_time(watch)), others);
    if (others[1].revents)
        duty_take_wishes(watch->duty);
    if (!others[0].revents)
        return;
    char byte;
    bool deserted = read(watch->channel, &byte, 1) <= 0;
    watch->cancelled = !deserted || !watch->duty->status;
    if (deserted)
        watch->channel = -1;
}

static void answer(Watch *watch, json_t *facts, GBytes *output, bool again)
{
    field_set_flag(facts, "again", again);
    if (watch->channel >= 0)
        channel_send(watch->channel, facts, output, -1);
    watch->channel = -1;
}

/* Tells the runner that the command goes on as a job. */
static void hand_over(Watch *watch)
{
    if (!duty_begin(watch->duty, watch->run, &watch->unrecorded))
        return;
    duty_report(watch->duty, watch->run);
    json_auto_t *facts = run_facts(watch->run);
    g_autoptr(GBytes) output = run_output(watch->run, facts);
    field_copy(facts, watch->duty->status, "job_id", "state", NULL);
    answer(watch, facts, output, false);
}

/* Until the command itself has exited, or must be ended. */
static void attend_command(Watch *watch)
{
    gint64 patience = watch->duty->plan ? after_start(watch, field_int(watch->order, "ms", 0)) : G_MAXINT64;
    while (!watch->run->ended && !must_end(watch) && !watch->unrecorded)
        if (g_get_monotonic_time() < patience) {
            turn(watch, patience);
        } else {
            hand_over(watch);
            patience = G_MAXINT64;
        }
}

static void attend_daemons(Watch *watch)
{
    hand_over(watch);
    while (!watch->run->alone && !must_end(watch) && !watch->unrecorded)
        turn(watch, G_MAXINT64);
}

static bool conclude(Watch *watch, const char *state)
{
    Run *run = watch->run;
    Duty *duty = watch->duty;
    json_auto_t *facts = run_facts(run);
    json_auto_t *sizes = json_object();
    g_autoptr(GBytes) output = run_output(run, sizes);
    /* The rest of a long output can be paged through, like a job's. */
    bool cut = field_flag(sizes, "stdout_omitted") || field_flag(sizes, "stderr_omitted");
    if (cut && duty->plan && duty_begin(duty, run, NULL))
        field_set_flag(sizes, "logged", true);
    if (watch->unrecorded)
        field_set_format(facts, "note", "It was ended because it could not go on as a job. %s",
                         watch->unrecorded->message);
    else if (!run->alone && !g_str_equal(state, "finished"))
        field_set_text(facts, "note", "Some of its processes could not be ended: they are stuck, or more privileged.");
    if (!g_str_equal(state, "finished"))
        field_set_flag(facts, duty->stop_wished ? "stopped" : "timed_out", true);
    if (duty->status)
        duty_end(duty, state, facts);

    /* A Finisher may have left the process large. */
    bool again = run->alone && watch->channel >= 0 && !is_stopped(watch) && !json_object_get(duty->plan, "finisher");
    json_object_update(facts, sizes);
    answer(watch, facts, output, again);
    return again;
}

static bool follow(Watch *watch)
{
    Run *run = watch->run;
    bool read_only = json_object_get(watch->order, "read_only");
    attend_command(watch);
    bool in_time = run->ended;
    if (in_time)
        run_settle(run);
    if (in_time && !run->alone && !read_only && watch->duty->plan)
        attend_daemons(watch);
    bool stopped = is_stopped(watch) && (!in_time || !run->alone);
    if (!in_time || read_only || watch->duty->plan)
        run_end(run);
    bool again = conclude(watch, stopped ? "stopped" : in_time ? "finished" : "timed_out");

    /* A daemon that is let go would die of SIGPIPE if nobody read what it prints. */
    while (!run->alone && !run->dismissed &&
           (run->child.streams[STREAM_OUT] >= 0 || run->child.streams[STREAM_ERR] >= 0))
        run_turn(run, G_MAXINT64, NULL);
    return again;
}

bool supervise(const Launch *details, int channel, int signals)
{
    g_autoptr(GError) error = NULL;
    g_auto(Duty) duty = { json_object_get(details->order, "job"), .folder = -1, .control = -1 };
    g_auto(Run) run;
    if (!run_init(&run, details->order, signals, &error) ||
        (field_flag(duty.plan, "from_start") && !duty_begin(&duty, &run, &error)))
        return supervise_refuse(channel, error);
    if (!launch(details, &run.child, &error)) {
        duty_withdraw(&duty);
        return supervise_refuse(channel, error);
    }
    Watch watch = { details->order, &run, &duty, channel };
    bool again = follow(&watch);
    g_clear_error(&watch.unrecorded);
    return again;
}
