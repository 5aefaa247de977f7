# What the scripts of the larger servers share. A script sets name and port, defines start, and calls dispatch.
# Its server's data and log are in CACHE/NAME-PORT, until it is stopped.

readonly scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
readonly cache=${KAPPA_KAFKA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kappa}
readonly dir=$cache/$name-$port
# No server here lives long enough to repay the optimising compiler.
readonly jvm=(java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true)

die() {
	echo "scripts/$name: $*" >&2
	exit 1
}

# running PIDFILE. Process ids are reused, so the time of the start is compared too.
running() { [[ $(ps -o pid=,lstart= -p "$(awk '{print $1}' "$1")") == "$(<"$1")" && $(ps -o stat= -p "$(awk '{print $1}' "$1")") != Z* ]]; }

# launch PART COMMAND...
launch() {
	local part=$1 detach=nohup
	shift
	command -v setsid >/dev/null && detach=setsid
	(
		cd "$dir"
		"$detach" "$@" </dev/null >>"$part.log" 2>&1 &
		ps -o pid=,lstart= -p $! >"$part.pid"
	)
}

# await COMMAND... repeats it until it succeeds.
await() {
	local deadline=$((SECONDS + 300)) pid
	until "$@" >/dev/null 2>&1; do
		for pid in "$dir"/*.pid; do
			if ! running "$pid" || ((SECONDS > deadline)); then
				tail -n 40 "${pid%.pid}.log" >&2
				die "it did not start; the logs are in $dir"
			fi
		done
		sleep 0.5
	done
}

halt() {
	local pid
	for pid in "$dir"/*.pid; do
		[[ -f $pid ]] || continue
		if running "$pid"; then kill -KILL "$(awk '{print $1}' "$pid")"; fi
		while running "$pid"; do sleep 0.1; done
		rm "$pid"
	done
}

# dispatch USAGE ARGUMENTS...
dispatch() {
	local usage=$1 pid
	shift
	case ${1:-} in
	start)
		for pid in "$dir"/*.pid; do
			if [[ -f $pid ]] && running "$pid"; then die "a server is already running in $dir; stop it"; fi
		done
		rm -rf "$dir"
		(umask 077 && mkdir -p "$dir")
		# A failed start leaves its logs, but no process.
		trap halt EXIT
		start "${@:2}"
		trap - EXIT
		;;
	stop)
		halt
		rm -rf "$dir"
		;;
	*) die "usage: $usage, or stop" ;;
	esac
}
