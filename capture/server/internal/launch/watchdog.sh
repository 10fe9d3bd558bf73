# shellcheck shell=sh
# Ends a server when standard input says "stop" or closes. It closes however
# inferpair ends, so an orderly stop and kill -9 take the same path.
#
#   $1  "watch", or "alive" to exit 0 if any process of the server is left
#   $2  the server's session and process group
#   $3  NAME=VALUE that is in the environment of all its processes
#   $4  ticks to wait at each step
#
# The stop command is in STOP_COMMAND. As an argument, a pattern in it would
# match this process.
mode=$1 group=$2 mark=$3 patience=$4
tick=0.05

# members prints what to signal. With /proc it leaves out zombies, which a
# container may never reap, and finds processes that left the session.
members() {
	if [ -r /proc/self/stat ]; then
		{
			[ -z "$group" ] || grep -Els "\) [^Z] [0-9]+ [0-9]+ $group " /proc/[0-9]*/stat
			grep -Fls "$mark" /proc/[0-9]*/environ
		} | cut -d/ -f3 | sort -u
	elif [ -n "$group" ] && kill -s 0 -- "-$group" 2>/dev/null; then
		echo "-$group"
	fi
}

alive() { [ -n "$(members)" ]; }

# signal fails when there is nothing left to signal.
signal() {
	targets=$(members)
	[ -n "$targets" ] || return 1
	# shellcheck disable=SC2086 # a list of numbers
	kill -s "$1" -- $targets 2>/dev/null
	return 0
}

# outwait repeats a command until it fails, and fails itself if that takes too long.
outwait() {
	ticks=0
	while "$@" 2>/dev/null; do
		[ "$ticks" -lt "$patience" ] || return 1
		ticks=$((ticks + 1))
		sleep "$tick"
	done
}

if [ "$mode" = alive ]; then
	alive
	exit
fi

trap '' HUP INT TERM
echo watching
exec >&2
while read -r order && [ "$order" != stop ]; do
	# The group has ended, and its number may go to a stranger.
	group=
done
# With inferpair gone nobody reads the log, and writing to it would be fatal.
[ "$order" = stop ] || exec >/dev/null 2>&1

if [ -n "$STOP_COMMAND" ]; then
	(
		trap - HUP TERM
		# shellcheck disable=SC2016 # expanded by the inner shell
		exec env "$mark" sh -c 'eval "$STOP_COMMAND"'
	) &
	stopper=$!
	if outwait kill -s 0 "$stopper"; then
		wait "$stopper" || echo "the stop command ended with status $?"
	else
		echo "the stop command did not end in time"
		kill -s KILL "$stopper"
	fi
fi

signal TERM || exit 0
outwait alive && exit 0
echo "the server did not end on SIGTERM, so it is killed"
# A process can take seconds to die while its GPU memory is released.
patience=$((patience + 200))
outwait signal KILL
