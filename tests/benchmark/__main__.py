import argparse
import os
import platform

from tests.benchmark import beside_gateway, building, large_fleet, reacting, soak
from tests.lab import images

PARTS = {
    "create": building.create,
    "rebuild": building.rebuild,
    "floor": building.floor,
    "react": reacting.react,
    "gateway": beside_gateway.turns_and_commands,
    "idle": large_fleet.idle,
    "fleet": large_fleet.full_pass,
    "busy": large_fleet.busy_stores,
    "soak": soak.soak,
}

parser = argparse.ArgumentParser(prog="scripts/benchmark", description="Runs clawherd and its peers side by side.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all but the soak")
parts = parser.parse_args().parts or list(PARTS)[:-1]
if unknown := set(parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
engine = images.engine().version()["Version"]
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, engine {engine}")
for part in parts:
    print(f"\n## {part}", flush=True)
    PARTS[part]()
