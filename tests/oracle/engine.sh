#!/bin/sh
# Stands in for the docker and podman programs: an engine with every image and no container.
# Each `create` is saved with its env file.
work=$(dirname "$0")
id=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
case "$*" in
  create*)
    call=sandbox
    [ -e "$work/calls/sandbox" ] && call=browser
    printf '%s\0' "$@" >"$work/calls/$call"
    flag=
    for argument; do
      [ "$flag" = --env-file ] && cp "$argument" "$work/calls/$call.env"
      flag=$argument
    done
    ;;
  "exec -i "*) : >"$work/executed" ;;
  "info "*) printf 'false\tfalse\t\t5.4.0\n' ;;
  "image inspect -f "*) echo 2026-05-12-cdp-relay-auth ;;
  "inspect --type container "*) printf '{"Id":"%s","Mounts":%s,"Tmpfs":null}' $id "$(cat "$work/mounts.json")" ;;
  "inspect --format {{.Id}} "*) echo $id ;;
  "inspect --format "*) echo '{"Mounts":[],"Tmpfs":null}' ;;
  inspect* | port*) echo "No such object" >&2; exit 1 ;;
  "exec "*" /proc/self/mountinfo") echo "1 0 0:1 / / rw - overlay overlay rw" ;;
  "exec $id "*" -e "*) shift 2; exec "$@" ;; # the gateway's test of whether this container is its own
esac
exit 0
