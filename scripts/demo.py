"""Runs clawherd on docs/example.yml, in a state folder of its own that is gone afterwards."""

import argparse
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.lab import images

EXAMPLE = Path(__file__).parents[1] / "docs/example.yml"
CLAWHERD = [sys.executable, "-m", "controller"]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def demo():
    """Yields the config file, with a controller running on it."""
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clawherd-demo-")))
        image = images.build(f"clawherd-demo:{secrets.token_hex(3)}")
        stack.callback(images.engine().remove_image, image)
        config = state / "config.yml"
        config.write_text(EXAMPLE.read_text().replace("clawherd-demo:latest", image))
        for name in [name for name in os.environ if name.startswith(("CLAWHERD_", "OPENCLAW_"))]:
            del os.environ[name]
        os.environ["CLAWHERD_STATE_DIR"] = str(state)
        log = stack.enter_context((state / "log").open("w"))
        controller = subprocess.Popen([*CLAWHERD, "run", "--listen=127.0.0.1:0"], stderr=log, start_new_session=True)
        stack.callback(_clean_up, controller, state)
        wait_until_settled(controller)
        yield config


def wait_until_settled(controller=None):
    while controller is None or controller.poll() is None:
        report = json.loads(subprocess.run([*CLAWHERD, "status", "--json"], stdout=subprocess.PIPE).stdout)
        if report["controller"] and not any(row["action"] or row["settling"] for row in report["sandboxes"]):
            return
        time.sleep(0.2)
    sys.exit("The controller did not start.")


def _clean_up(controller, state):
    controller.terminate()
    controller.wait()
    with suppress(FileNotFoundError):
        owner = json.loads((state / "clawherd/owner.json").read_text())["id"]
        for container in images.engine().containers(all=True, filters={"label": f"clawherd.owner={owner}"}):
            images.engine().remove_container(container["Id"], force=True)
    print("\nRemoved the demo's containers, image and files.")


def _interrupt_once(*_):
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main():
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--stay", action="store_true", help="wait for your edits even when output is not a terminal")
    stay = parser.parse_args().stay or sys.stdout.isatty()
    sys.stdout.reconfigure(line_buffering=True)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    with suppress(KeyboardInterrupt), demo() as config:
        if stay:
            print(f"\nIn another terminal, edit and save {config}")
            print(f"The controller's log is {config.with_name('log')}. Ctrl-C ends the demo and cleans up.\n")
            subprocess.run([*CLAWHERD, "status", "--watch"])
            return
        subprocess.run([*CLAWHERD, "status"])
        print("\nThis is no terminal, so the demo makes an edit itself (--stay waits for yours): memory: 128m\n")
        config.write_text(config.read_text().replace("memory: 64m", "memory: 128m"))
        wait_until_settled()
        print(config.with_name("log").read_text())
        subprocess.run([*CLAWHERD, "status"])


if __name__ == "__main__":
    main()
