# The demo's set-up and voice: a throwaway server and gateway, an MCP client made of curl, and the narration.
# shellcheck shell=bash
START_TIMEOUT_S=30
pids=()

if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
    BOLD=$'\e[1m' DIM=$'\e[2m' RED=$'\e[31m' GREEN=$'\e[32m' PLAIN=$'\e[0m'
else
    BOLD='' DIM='' RED='' GREEN='' PLAIN=''
fi

heading() { printf '\n%s%s%s\n' "$BOLD" "$*" "$PLAIN"; }
say() { printf '  %s\n' "$@"; }
act() { printf '  %s%-9s >%s %s\n' "$DIM" "$1" "$PLAIN" "$2"; }
quote() { fold -s -w 100 | sed "s/^-.*/$RED&$PLAIN/; s/^+.*/$GREEN&$PLAIN/; s/^/      /"; }

is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Prints the given port if it is free, or else another.
free_port() {
    local port=$1
    while is_listening "$port"; do port=$((20000 + RANDOM % 10000)); done
    echo "$port"
}

random_word() { head -c 9 /dev/urandom | base64 | tr '+/' 'xy'; }

# start NAME PORT COMMAND...: starts a server that cannot outlive the demo, and waits for it.
start() {
    local name=$1 port=$2 deadline=$((SECONDS + START_TIMEOUT_S))
    setpriv --pdeathsig TERM -- "${@:3}" >"$dir/$name.log" 2>&1 &
    pids+=($!)
    until is_listening "$port"; do
        if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then die "$name did not start: $(<"$dir/$name.log")"; fi
        sleep 0.05
    done
}

clean_up() {
    ((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
    wait
    rm -rf "$dir"
}

# set_up JISR: leaves the site in $site, the gateway at $url, and its command line in ${jisr[@]}.
set_up() {
    dir=$(mktemp -d /tmp/jisr-demo-XXXXXX)
    trap clean_up EXIT
    site=$dir/site
    mkdir "$dir/home"
    cp -R "$CHECKOUT/demo/site" "$site"
    printf '%s\n' "PAYMENT_SECRET=$(random_word)" DB_CONNECTION=sqlite DB_DATABASE=bakery.sqlite >"$site/.env"
    sqlite3 -bail "$site/bakery.sqlite" <"$CHECKOUT/demo/bakery.sql"

    ssh_port=$(free_port $((20000 + RANDOM % 10000)))
    start sshd "$ssh_port" "$CHECKOUT/scripts/scratch-sshd" "$dir/sshd" "$ssh_port" "SetEnv HOME=$dir/home"

    local port
    port=$(free_port 8001)
    url=http://127.0.0.1:$port
    cat >"$dir/.env" <<END
MAIN_SSH_HOST=127.0.0.1
MAIN_SSH_PORT=$ssh_port
MAIN_SSH_USER=$(id -un)
MAIN_SSH_HOST_KEY=$(ssh-keygen -lf "$dir/sshd/host_key.pub" | cut -d ' ' -f 2)
BRIDGE_SSH_KEY=$dir/sshd/client_key
MAIN_ROOTS=$site
MAIN_STORE=$dir/store
JISR_STATE_DIR=$dir/state
JISR_MCP_PORT=$port
END
    # The environment wins over the file, so a setting exported for a real server must not get through.
    jisr=(env -i "PATH=$PATH" "HOME=$dir/home" LANG=C.UTF-8 "$1" --env-file "$dir/.env")
    token=$("${jisr[@]}" token create demo)
    echo "Authorization: Bearer $token" >"$dir/authorization"
    start gateway "$port" "${jisr[@]}" serve
}

# send TOOL ARGUMENTS: calls a tool over MCP, and leaves its result in $result. ARGUMENTS is a jq expression, in which
# $chain is the chain's id and $site the site's folder.
send() {
    result=$(jq -nc --arg tool "$1" --arg chain "${chain:-}" --arg site "$site" \
        "{jsonrpc: \"2.0\", id: 1, method: \"tools/call\", params: {name: \$tool, arguments: $2}}" |
        curl -q --silent --show-error --fail-with-body --noproxy '*' --header "@$dir/authorization" \
            --header 'MCP-Protocol-Version: 2025-11-25' --header 'Accept: application/json, text/event-stream' \
            --header 'Content-Type: application/json' --data-binary @- "$url/mcp" | jq -e .result) ||
        die "The gateway did not answer $1: $(<"$dir/gateway.log")"
}

text() { jq -r '.content[0].text' <<<"$result"; }
field() { jq -j ".structuredContent.$1" <<<"$result"; }

call() {
    send "$@"
    [[ $(jq .isError <<<"$result") != true ]] || die "$1 failed: $(text)"
}

# refused CODE TOOL ARGUMENTS: a call that the gateway must refuse.
refused() {
    send "${@:2}"
    [[ $(text) == "$1: "* ]] || die "$2 should have been refused with $1, but said: $(text)"
    text | quote
}

# finish STAGE OUTPUT [MORE-ARGUMENTS]
finish() {
    act assistant "chain_advance $1: $2"
    call chain_advance "({chain_id: \$chain, stage: \"$1\", output: \"$2\"} + ${3:-null})"
}

owner() {
    act owner "jisr $*"
    "${jisr[@]}" "$@" >"$dir/owner.out"
}
