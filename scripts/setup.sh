# Sourced by the scripts beside it, from the project's root: a virtual environment, and an engine that answers.

export CLAWHERD_LAB="${CLAWHERD_LAB:-${TMPDIR:-/tmp}/clawherd-lab-$(id -u)}"
mkdir -p "$CLAWHERD_LAB"
[[ -O "$CLAWHERD_LAB" ]] || { echo "$CLAWHERD_LAB belongs to another user; set CLAWHERD_LAB." >&2; exit 1; }

can_install() { [[ $(id -u) == 0 ]] && command -v apt-get >/dev/null; }

apt_install() {
  echo "Installing $* with apt-get." >&2
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; } \
    >"$CLAWHERD_LAB/apt.log" 2>&1 || { cat "$CLAWHERD_LAB/apt.log" >&2; exit 1; }
}

# set_up_python [EXTRAS]
set_up_python() {
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "clawherd needs Python 3.11 or newer as python3." >&2
    exit 1
  fi
  if ! python3 -c 'import ensurepip' 2>/dev/null && can_install; then apt_install python3-venv; fi
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  local mark
  mark=".venv/installed-$(cat pyproject.toml constraints.txt <(echo "$PWD ${1:-}") | cksum | cut -d' ' -f1)"
  if [[ ! -f $mark ]]; then
    echo "Installing clawherd into .venv." >&2
    .venv/bin/pip install -q --disable-pip-version-check -c constraints.txt -e ".${1:-}"
    touch "$mark"
  fi
  export PATH="$PWD/.venv/bin:$PATH"
}

engine_answers() { python -c 'import docker; docker.from_env(timeout=5).ping()' 2>/dev/null; }

set_up_engine() {
  engine_answers && return
  if ! can_install; then
    echo "No container engine answers. Install Docker Engine and start it, or point DOCKER_HOST at one." >&2
    exit 1
  fi
  local dir="$CLAWHERD_LAB/engine"
  export DOCKER_HOST="unix://$dir/docker.sock"
  engine_answers && return
  command -v dockerd >/dev/null || apt_install docker.io
  echo "No container engine answers, so a private one starts in $dir. It has no network, and stops at the end." >&2
  mkdir -p "$dir"
  setsid dockerd --data-root "$dir/data" --exec-root "$dir/exec" --pidfile "$dir/pid" -H "$DOCKER_HOST" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false >"$dir/log" 2>&1 </dev/null &
  private_engine=$!
  for _ in $(seq 100); do engine_answers && return; sleep 0.2; done
  echo "The private engine did not start; see $dir/log." >&2
  exit 1
}

stop_private_engine() {
  if [[ -n ${private_engine:-} ]]; then kill "$private_engine" && wait "$private_engine" || true; fi
}
