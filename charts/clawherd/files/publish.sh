# Before the gateway starts: its first config, and the files that this includes.
set -eu
state="$HOME/.openclaw"
umask 077
mkdir -p "$state"
[ -e "$state/openclaw.json" ] || cat /etc/clawherd/openclaw.json >"$state/openclaw.json"

if [ -e /.dockerenv ] || [ -e /run/.containerenv ]; then
  echo "This node's runtime marks its containers, so the gateway will refuse sandboxed runs. Use containerd." >&2
fi

# A new config, or one with a new agent, has to be linked first.
clawherd publish || clawherd link --yes || {
  # With nothing published, the gateway would run without sandboxes.
  [ -e "$state/clawherd/published/defaults.json" ] || exit 1
  echo "The gateway starts with the settings that were last published." >&2
}
