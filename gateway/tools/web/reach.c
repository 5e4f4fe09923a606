#include "gateway/tools/web/reach.h"

#include "base/fd.h"
#include "chain/gate.h"
#include "gateway/net/fetch.h"
#include "gateway/tools/secrets.h"
#include "gateway/tools/web/rules.h"

#include <ifaddrs.h>

/* A host that does not answer must not use up the time in which its site could. */
#define HOST_PATIENCE_SECONDS 8
#define ADDRESSES_TRIED 8

Reach reach_of(const Call *call)
{
    bool open = call->chain && gate_open(call->gateway->chains, call->chain, NULL);
    return (Reach){
        .call = call,
        .deadline = call->deadline,
        .from = field_is(call->args, "from", "target")    ? FROM_TARGET
                : field_is(call->args, "from", "gateway") ? FROM_GATEWAY
                                                          : FROM_FITTING,
        .scope = open ? call->chain->scope : NULL,
    };
}

ReachFrom reach_side(const Reach *reach, const Url *url)
{
    return reach->from ?: url_is_local(url) ? FROM_TARGET : FROM_GATEWAY;
}

void connection_free(Connection *connection)
{
    fd_clear(&connection->fd);
    g_clear_pointer(&connection->stream, remote_stream_free);
    g_free(connection->address);
    g_free(connection);
}

/* One attempt to reach one URL. */
typedef struct {
    const Reach *reach;
    const Url *url;
    const Settings *settings;
    bool from_target;
    WebRules rules;
} Attempt;

static Attempt attempt_at(const Reach *reach, const Url *url)
{
    const Settings *settings = reach->call->gateway->settings;
    bool from_target = reach_side(reach, url) == FROM_TARGET;
    /* With no approvals the assistant alone writes the scope, which then opens the target's network but not ours. */
    WebRules rules = { reach->call->host->settings->sites, settings->fetch_allow, reach->scope,
                       from_target || settings->approval != APPROVAL_NONE, reach->handshake };
    return (Attempt){ reach, url, settings, from_target, rules };
}

/* Takes `args`. */
static json_t *ask_host(const Reach *reach, const char *op, json_t *args, GError **error)
{
    Deadline soon =
        deadline_from(&reach->deadline, MIN(HOST_PATIENCE_SECONDS, deadline_seconds_left(&reach->deadline) / 2));
    return host_ask(reach->call->host, op, args, &soon, error);
}

/* True also if that cannot be told. */
static bool is_our_interface(const Address *address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return true;
    bool found = false;
    Address own;
    for (const struct ifaddrs *at = interfaces; at && !found; at = at->ifa_next)
        found = at->ifa_addr && address_from_socket(at->ifa_addr, &own) && memcmp(&own, address, sizeof own) == 0;
    freeifaddrs(interfaces);
    return found;
}

/* The listener also turns away our User-Agent, which covers the proxies and tunnels that cannot be seen from here. */
static bool is_our_listener(const Attempt *attempt, const Address *address)
{
    if (attempt->url->port != attempt->settings->mcp_port)
        return false;
    if (!address_is_local(address))
        return is_our_interface(address);
    const char *ssh_host = attempt->reach->call->host->settings->remote.ssh_host;
    g_autoptr(Url) target = attempt->from_target && ssh_host ? url_of_host(ssh_host, 1, NULL) : NULL;
    return !target || url_is_local(target) || g_str_equal(ssh_host, "local");
}

static bool refuse_listener(GError **error)
{
    return fail(error, JISR_ERROR_REFUSED, "That is Jisr's own address, which no tool may reach. Nothing was sent.");
}

static bool check_address(const Address *address, void *data, GError **error)
{
    const Attempt *attempt = data;
    if (is_our_listener(attempt, address))
        return refuse_listener(error);
    if (rules_admit_address(&attempt->rules, attempt->url, address))
        return true;
    g_autofree char *text = address_format(address);
    return fail(error, JISR_ERROR_REFUSED,
                "%s leads to %s, which is not a public address. Nothing was sent. The owner can name that address in "
                "JISR_FETCH_ALLOW, or the site in %s_SITES.",
                attempt->url->host, text, attempt->reach->call->host->settings->prefix);
}

/* Another host's site has other hidden files and secrets than the call's host knows of. */
static bool check_owner_of_name(const Attempt *attempt, GError **error)
{
    if (rules_is_site(attempt->rules.sites, attempt->url) || url_is_local(attempt->url))
        return true;
    if (rules_is_site((char *[]){ attempt->settings->public_origin, NULL }, attempt->url) && !attempt->rules.handshake)
        return refuse_listener(error);
    for (guint i = 0; i < attempt->settings->hosts->len; i++) {
        const HostSettings *other = attempt->settings->hosts->pdata[i];
        if (rules_is_site(other->sites, attempt->url))
            return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                        "%s is a site of host %s. Call again with \"host\":\"%s\", and with no chain of another host.",
                        attempt->url->host, other->name, other->name);
    }
    return true;
}

static bool refuse_name(const Attempt *attempt, GError **error)
{
    const Call *call = attempt->reach->call;
    g_autofree char *entry = g_strconcat("url:", attempt->url->host, NULL);
    if (call->chain)
        return gate_open(call->gateway->chains, call->chain, error) && gate_covers(call->chain, entry, error) &&
               fail(error, JISR_ERROR_CONFLICT, "The chain was approved while this call ran. Call again.");
    return fail(error, JISR_ERROR_NO_CHAIN,
                "Port %d of %s is not in %s_SITES or JISR_FETCH_ALLOW, and no job of yours listens there. Nothing was "
                "sent. Give the chain_id of an approved chain with \"%s\" in its scope (chain_start), or ask the owner "
                "to add it to one of those settings.",
                attempt->url->port, attempt->url->host, call->host->settings->prefix, entry);
}

static Connection *connect_from_gateway(Attempt *attempt, GError **error)
{
    Fetch fetch = { attempt->url->text, .guard = check_address, .guard_data = attempt };
    g_autoptr(Connection) connection = g_new0(Connection, 1);
    connection->fd = fetch_connect(&fetch, &attempt->reach->deadline, &connection->address, error);
    return connection->fd < 0 ? NULL : g_steal_pointer(&connection);
}

static Connection *open_stream(const Attempt *attempt, const Address *address, GError **error)
{
    const Reach *reach = attempt->reach;
    g_autoptr(Connection) connection = g_new(Connection, 1);
    *connection = (Connection){ -1, address_format(address), address_is_local(address) };
    g_auto(Message) request = { json_pack("{s:s, s:i}", "host", connection->address, "port", attempt->url->port) };
    int far;
    if (!fetch_socket_pair(&connection->fd, &far, error))
        return NULL;
    connection->stream =
        remote_stream_adopt(reach->call->host->remote, "connect", &request, &reach->deadline, far, error);
    bool connected = connection->stream && remote_stream_await(connection->stream, &reach->deadline, error);
    return connected ? g_steal_pointer(&connection) : NULL;
}

/* The target is given the very address that was judged, so it looks nothing up again. `failure` keeps the first. */
static Connection *try_addresses(Attempt *attempt, const json_t *addresses, bool of_job, GError **failure)
{
    FOR_TEXT(text, addresses) {
        Address address;
        if (text_item_index >= ADDRESSES_TRIED || !address_parse(text, &address))
            continue;
        GError **why = *failure ? NULL : failure;
        bool admitted = of_job ? !is_our_listener(attempt, &address) || refuse_listener(why)
                               : check_address(&address, attempt, why);
        Connection *connection = admitted ? open_stream(attempt, &address, why) : NULL;
        if (connection)
            return connection;
    }
    return NULL;
}

/* Where on loopback the caller's own jobs listen on the URL's port. */
static json_t *job_addresses(const Attempt *attempt)
{
    const Call *call = attempt->reach->call;
    json_auto_t *jobs =
        db_rows(call->gateway->db, NULL, "SELECT job_id FROM jobs WHERE live AND host = ? AND (? OR grant_id = ?)",
                call->host->name, call->who->owner, call->who->grant);
    if (json_array_size(jobs) == 0)
        return NULL;
    json_t *args = json_pack("{s:O, s:i}", "jobs", jobs, "port", attempt->url->port);
    json_auto_t *reply = ask_host(attempt->reach, "web_listeners", args, NULL);
    json_t *addresses = json_array();
    FOR_TEXT(text, json_object_get(reply, "addresses")) {
        Address address;
        if (address_parse(text, &address) && address_is_local(&address))
            json_array_append(addresses, text_item);
    }
    return addresses;
}

static Connection *try_target(Attempt *attempt, bool named, GError **failure)
{
    const Url *url = attempt->url;
    bool literal = address_parse(url->host, &(Address){ 0 });
    bool inside = !literal && (url_is_local(url) || rules_is_site(attempt->rules.sites, url));
    json_auto_t *first = literal  ? json_pack("[s]", url->host)
                         : inside ? json_pack("[s, s]", "127.0.0.1", "::1")
                                  : NULL;
    Connection *connection = named ? try_addresses(attempt, first, false, failure) : NULL;
    if (connection)
        return connection;
    if (url_is_local(url)) {
        json_auto_t *addresses = job_addresses(attempt);
        return try_addresses(attempt, addresses, true, failure);
    }
    if (literal || !named || g_str_has_suffix(url->host, ".localhost"))
        return NULL;
    json_t *args = json_pack("{s:s}", "host", url->host);
    json_auto_t *reply = ask_host(attempt->reach, "web_lookup", args, *failure ? NULL : failure);
    return try_addresses(attempt, json_object_get(reply, "addresses"), false, failure);
}

static Connection *connect_from_target(Attempt *attempt, bool named, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Connection *connection = try_target(attempt, named, &failure);
    if (connection)
        return connection;
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (named)
        error_set(error, JISR_ERROR_UNREACHABLE, "The target has no address for %s.", attempt->url->host);
    else
        refuse_name(attempt, error);
    return NULL;
}

Connection *reach_connect(const Reach *reach, const Url *url, GError **error)
{
    Attempt attempt = attempt_at(reach, url);
    if (!check_owner_of_name(&attempt, error))
        return NULL;
    bool named = rules_admit_name(&attempt.rules, url);
    if (attempt.from_target)
        return connect_from_target(&attempt, named, error);
    if (named)
        return connect_from_gateway(&attempt, error);
    refuse_name(&attempt, error);
    return NULL;
}

/* A site has more names than the owner lists, so only those that the owner lists as other people's are spared. */
bool reach_check_path(const Reach *reach, const Url *url, GError **error)
{
    Attempt attempt = attempt_at(reach, url);
    if (rules_is_listed(attempt.rules.allowed, url) && !rules_is_site(attempt.rules.sites, url))
        return true;
    g_autofree char *path = url_file_path(url);
    if (g_str_equal(path, "/"))
        return true;
    json_auto_t *reply = ask_host(reach, "web_hidden", json_pack("{s:s}", "path", path), error);
    if (!reply)
        return false;
    return json_is_false(json_object_get(reply, "hidden")) ||
           fail(error, JISR_ERROR_HIDDEN,
                "%.200s is the name of a hidden file, which no tool shows. To learn whether the site gives it away, "
                "call http_read with \"method\":\"HEAD\". The owner can lift the rule in %s_SHOW.",
                path, reach->call->host->settings->prefix);
}

bool reach_needs_url(Call *call, const Url *url, GError **error)
{
    g_autofree char *entry = rules_scope_entry(call->chain ? call->chain->scope : NULL, url->host, url->port);
    return entry ? call_needs(call, error, "%s", entry) : call_needs(call, error, "url:%s", url->host);
}

bool reach_needs_scope(Call *call, GError **error)
{
    g_autoptr(Url) url = url_parse(arg_text(call, "url"), error);
    return url && reach_needs_url(call, url, error);
}
