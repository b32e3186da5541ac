"""Random cases. Cases of one `World` share a folder and an environment, so one gateway process answers them all."""

import json
import os
import random

from desired_state import naming
from desired_state.releases import release_for
from tests.lab.cases import ROOT

_LOCALES = "C en_US.UTF-8 de_DE.UTF-8 da_DK.UTF-8 cs_CZ.UTF-8 et_EE.UTF-8 lt_LT.UTF-8 hu_HU.UTF-8 tr_TR.UTF-8 th_TH"
_ENV_NAMES = """
LANG PATH TZ A a AA Z_ _Z A1 A10 A2 A_B AB CH CI HOME_DIR GOPATH PROFILE ch Cs Y J I i T TZ_X OPENCLAW_CLI
MY_TOKEN api_key DB_PASSWORD X_ADMIN_KEY FAL_KEY AWS_SECRET_KEY SECRET_NAME OPENAI_API_KEY SSH_PRIVATE_KEY
AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID SPEECH_REGION
"""
_ENV_VALUES = ["1", "", " x ", "a=b", 'q"\\', "é\u2028😀", "~/cache", "~", "\t", "# x", "A" * 90, "$${KEPT}", "$lower"]
_VARIABLES = ["FROM_PROCESS", "FROM_STATE", "FROM_CWD", "FROM_USER", "FROM_BLOCK", "EMPTY", "MY_API_KEY", "GOPATH"]
_VARIABLES += ["OPENAI_API_KEY", "GROQ_API_KEY", "MY_BASE_URL", "MY_ENDPOINT", "RUSTC", "CPP", "LD_X"]
_DOTENV_LINES = [
    *("{}=plain", "export {}=exported", "{} = spaced ", '{}="two words" # note', "{}='single $X'", "{}=a#b", "{}="),
    *("{}=a # note", "{}=`ticks`", "{}: colon", '{}="tab\\there"', "{}='it\\'s'", '{}="open', "# {}=off", "{}"),
]
_RESTS = [
    *("main", "main", "direct:+15555550123", "telegram:group:-100123", "discord:channel:42:thread:7", "cron:daily"),
    *("slack:work:direct:u1", "subagent:0b9c6c3e-52f4-4d0e-9d55-0e6f1c1f2a11", "x:main", "hook:ünï cödé", "a-" * 40),
    "signal:group:AbC+/=",
]
_AGENTS = ["main", "ops", "dev-2", "a_b"]


class Dice(random.Random):
    def chance(self, odds):
        return self.random() < odds

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, most=3):
        return self.sample(list(options), self.randint(0, min(most, len(options))))

    def section(self, odds, **options):
        """Each key with these odds and one of its values, in any order."""
        keys = self.sample(list(options), len(options))
        return {key: self.choice(options[key]) for key in keys if self.chance(odds)}


class World:
    def __init__(self, version, seed, number):
        self.dice = dice = Dice(f"{seed}/{number}")
        self.release = release_for(version)
        self.id = f"random-{version}-{seed}-{number}"
        self.top = top = f"{ROOT}/{self.id}"
        self.env = {"HOME": f"{top}/home", "FROM_PROCESS": "process", "EMPTY": ""}
        self.env |= dice.section(
            0.25,
            OPENCLAW_HOME=[f"{top}/other-home", "~/inner"],
            OPENCLAW_STATE_DIR=[f"{top}/state", "~/state"],
            OPENCLAW_CONFIG_PATH=[f"{top}/conf/gateway.json5"],
            OPENCLAW_PROFILE=["work", "Default"],
            OPENCLAW_WORKSPACE_DIR=[f"{top}/stated", "~/stated", "stated"],
            OPENCLAW_INCLUDE_ROOTS=[f"{top}/outside"],
        )
        self.env |= dice.section(0.35, **dict.fromkeys(("LANG", "LC_ALL", "LC_COLLATE"), _LOCALES.split()))
        self.home = self.env.get("OPENCLAW_HOME", "~").replace("~", self.env["HOME"])
        self.state = self.env.get("OPENCLAW_STATE_DIR", "~/.openclaw").replace("~", self.home)
        self.config_file = self.env.get("OPENCLAW_CONFIG_PATH", f"{self.state}/openclaw.json")
        self._reference_odds = 0.05 if self.release.unset_variable_is_error else 1
        self.mounts = self._mount_table() if self.release.plans_mounts and number % 3 == 1 else None

    def sandbox_case(self):
        dice = self.dice
        self._tree = {}
        agents = dice.some(_AGENTS) if dice.chance(0.6) else []
        config = {"agents": {"defaults": {"sandbox": self._sandbox(0.5)}, **self._roster(agents, self._agent)}}
        if dice.chance(0.8):
            config["agents"]["defaults"]["sandbox"]["mode"] = dice.pick("all", "all", "all", "non-main")
        config["agents"]["defaults"] |= dice.section(0.5, workspace=self._workspaces())
        config |= dice.section(
            0.15, session=[{"scope": "global"}, {"mainKey": "home"}, {"dmScope": "per-peer"}]
        ) | dice.section(0.6, tools=[self._tool_policy()])
        agent = dice.choice(agents or ["main"]) if dice.chance(0.97) else "stranger"
        key = f"agent:{agent}:{dice.choice(_RESTS)}"
        sessions = {key: self._entry()} if dice.chance(0.45) else {}
        if not sessions and dice.chance(0.2):
            key = dice.pick("global", "main", "home", key.upper(), f" {key} ", f"agent:{agent}", f"agent:{agent}::x")
        if self.release.isolation_subjects and dice.chance(0.1):
            self._put(f"{self.state}/attachments/subagents/{agent}/{naming.digest(key)}")
        self._furnish()
        self._supply_variables(config)
        return self._case(config) | {"sessions": sessions, "session": key}

    def lookup_case(self):
        dice = self.dice
        self._tree = {}
        agents = dice.some(_AGENTS)
        config = {"agents": {"defaults": {}, **self._roster(agents, dict)}}
        config |= dice.section(0.3, session=[{"scope": "global"}, {"dmScope": "per-peer"}, {"mainKey": "home"}])
        agents = agents or ["main"]
        rests = ("main", "explicit:s1", "telegram:group:-1", "cron:j:run:s1", "direct:x", "s1")
        keys = dice.some([f"agent:{agent}:{rest}" for agent in agents for rest in rests], 5)
        # A database holds a session id once for each agent.
        ids = {agent: dice.sample(["s1", "s2", "S3", "s4", "s5"], 5) for agent in agents}
        sessions = {
            key: {
                "sessionId": ids[key.split(":")[1]].pop() if self.release.session_schema else dice.pick("s1", "s2"),
                "updatedAt": 1_790_000_000_000 + dice.randrange(3),
            }
            for key in keys
        }
        peers = ["+15555550123", "telegram:group:-1", "Discord:channel:AB", "123-4@g.us", "nowhere:group:1", "@bob"]
        peers += [
            f"agent:{agents[-1]}:direct:x",
            f"agent:{agents[-1]}:main",
            "signal:group:AbC",
            "matrix:channel:!Ab:x.org",
        ]
        peers += ["slack:T1:channel:C2"]
        request = dice.section(0.45, agent=agents, to=peers) | dice.section(0.6, sessionId=["s1", "s1", "s2", "S3"])
        return self._case(config) | {"sessions": sessions, "request": request or {"to": dice.choice(peers)}}

    def exec_case(self):
        dice = self.dice
        hosts = ["sandbox", "gateway", "node", *["auto"] * (self.release.exec_rules != "no-auto")]
        required = self.release.isolation_subjects and dice.chance(0.35)
        rights = {"enabled": dice.chance(0.85), "allowed": dice.chance(0.85)}
        asked = {
            "sandboxed": required or dice.chance(0.6),
            "required": required,
            "configured": dice.pick(None, None, *hosts),
            "requested": dice.pick(None, None, None, "auto", *hosts, " Gateway ", "", "moon"),
            "elevated": dice.pick(None, *[rights | {"defaultLevel": dice.pick("off", "on", "ask", "full")}] * 2),
            "requestedElevated": dice.pick(None, None, True, False),
        }
        return {"id": self.id, "release": self.release.version, "input": asked}

    def _case(self, config):
        self._put(self.state)
        self._write_config(config)
        case = {"id": self.id, "release": self.release.version, "about": "random", "tree": list(self._tree.values())}
        return (
            case
            | {"env": self.env, "config": self.config_file}
            | ({"gatewayMounts": self.mounts} if self.mounts else {})
        )

    def _put(self, path, kind="dir", **details):
        self._tree.setdefault(path, {"path": path, "kind": kind, **details})

    def _mount_table(self):
        def mount(source, place, writable=True, kind="bind"):
            return {"Type": kind, "Source": source, "Destination": place, "RW": writable}

        nested = [
            mount("/srv/data", f"{self.top}/work/data", self.dice.chance(0.5)),
            mount("/srv/skills", f"{self.top}/work/skills", False),
            mount("/srv/work", f"{self.top}/work"),
            mount("/srv/frozen", f"{self.top}/boxes", False),
            mount("/var/lib/docker/volumes/v/_data", f"{self.home}/projects", kind="volume"),
        ]
        return [mount("/srv/gateway", self.top), *self.dice.some(nested, 4)]

    def _workspaces(self):
        top = self.top
        return [*[f"{top}/work"] * 5, f" {top}//x/../work/ ", "~/projects", f"{top}/link", "work", f"{top}/wörk 2", " "]

    def _furnish(self):
        """The folders that workspaces and binds may name, some of them symlinks."""
        dice, top = self.dice, self.top
        owner = dice.section(0.4, uid=[1000, 0, 65534], gid=[1000, 0, 50]) if os.geteuid() == 0 else {}
        self._put(f"{top}/work", **owner)
        self._put(f"{top}/work/data")
        self._put(f"{top}/outside/skills")
        self._put(f"{top}/link", "symlink", target=dice.pick("work", f"{top}/work"))
        self._put(f"{top}/work/escape", "symlink", target=dice.pick("../outside", "/etc", "data", "missing"))
        for mount in self.mounts or []:
            self._put(mount["Destination"])
        for name in dice.some(["skills", ".agents/skills"]):
            if dice.chance(0.2):
                place = dice.pick(name, name.partition("/")[0])
                self._put(f"{top}/work/{place}", "symlink", target=dice.pick(f"{top}/outside", f"{top}/work/data"))
            else:
                self._put(f"{top}/work/{name}", dice.pick("dir", "dir", "dir", "file"))

    def _roster(self, agents, make_entry):
        if not agents:
            return {}
        dice, entries = self.dice, {agent: make_entry() for agent in agents}
        modern = self.release.roster == "entries"
        explicit = modern and dice.chance(0.4)
        if dice.chance(0.03 if explicit else 0.95 if modern else 0.5):
            entries[dice.choice(agents)]["default"] = True
        ownership = {"ownership": "explicit"} if explicit else {}
        if modern and dice.chance(0.75):
            return ownership | {"entries": {dice.pick(k, k, k, k.upper()): entry for k, entry in entries.items()}}
        return ownership | {"list": [{"id": k.upper() if dice.chance(0.05) else k, **e} for k, e in entries.items()]}

    def _agent(self):
        return self.dice.section(0.6, sandbox=[self._sandbox(0.25)]) | self.dice.section(
            0.3, workspace=self._workspaces(), tools=[self._tool_policy()]
        )

    def _tool_policy(self):
        lists = [
            ["browser"],
            ["browser"],
            ["exec"],
            [],
            ["*"],
            ["group:ui"],
            [" Brow* "],
            ["group:openclaw"],
            ["b?owser"],
        ]
        key = self.dice.pick("allow", *["alsoAllow"] * self.dice.chance(0.7))
        return {"sandbox": {"tools": self.dice.section(0.8, **{key: lists}) | self.dice.section(0.5, deny=lists[1:])}}

    def _sandbox(self, odds):
        dice, top = self.dice, self.top
        sandbox = dice.section(
            odds * 1.4,
            scope=["session", "agent", "shared"],
            workspaceAccess=["none", "ro", "rw", "rw"],
            docker=[self._docker(dice.pick(0.1, 0.25, 0.5))],
        )
        sandbox |= dice.section(
            odds / 2,
            mode=["off", "non-main", "all", "all"],
            workspaceRoot=[f"{top}/boxes", "~/boxes/", f"{top}/work", "boxes", f"{top}/link/boxes"],
            prune=[{"idleHours": 0, "maxAgeDays": 0}, {"idleHours": 2.0}],
        )
        sandbox |= dice.section(odds * 0.8, browser=[self._browser()])
        if "backend" not in self.release.absent_keys:
            others = ["podman", " Podman "] if self.release.env_file and not self.mounts else []
            sandbox |= dice.section(odds / 3, backend=["docker", " Docker ", *others, *others])
        faults = {"perSession": [True, False], "mode": ["on", None], "prune": [{"idleHours": -1}], "dokcer": [{}]}
        return sandbox | dice.section(0.005, **faults)

    def _docker(self, odds):
        dice = self.dice
        limits = dice.section(
            0.4, nofile=[1024, "1024:2048", {"soft": 1, "hard": 2}], nproc=[" 64 ", {"hard": 9}, {}], core=[0, -1, ""]
        )
        docker = dice.section(
            odds,
            image=["debian:12", "registry.example/sandbox:${FROM_PROCESS}"],
            containerPrefix=["sbx-", "", "A.b_", "p" * 20 + "-", "q" * 23, "long-" * 12],
            workdir=["/work", "/workspace/", "/a/../b", "/agent", "~/in"],
            readOnlyRoot=[True, False],
            tmpfs=[[], ["/tmp:size=64m,noexec"], ["/run", "/tmp"]],
            network=["none", "bridge", "custom", ""],
            user=["1000:1000", "nobody", "", " ", "0"],
            capDrop=[[], ["net_raw", "CAP_CHOWN"], ["ALL"]],
            setupCommand=["true", " ", *[["echo a", "echo b"], []] * self.release.setup_command_lists],
            pidsLimit=[1, 256, 1e3],
            memory=["512m", " 1g ", "1.5GiB", 536870912, 1e9, ""],
            memorySwap=["2g", -1, "-1", 4294967296],
            cpus=[1, 0.5, 1.25, 2.0, 0.01],
            ulimits=[limits],
            seccompProfile=["/etc/seccomp.json", "~/seccomp.json", ""],
            apparmorProfile=["docker-default", ""],
            dns=[["192.0.2.1", " "], [" 192.0.2.2 "], []],
            extraHosts=[["db:192.0.2.3", ""], []],
            **({} if "docker.gpus" in self.release.absent_keys else {"gpus": ["all", " 2 ", "device=0", " "]}),
        )
        docker |= dice.section(0.6, env=[self._docker_env()]) | dice.section(0.35, binds=[self._binds()])
        allowances = ("ReservedContainerTargets", "ExternalBindSources", "ContainerNamespaceJoin")
        flags = {f"dangerouslyAllow{name}": [True, True, True, False] for name in allowances}
        docker |= dice.section(0.7 if "binds" in docker else 0.1, **flags)
        return docker | dice.section(
            0.01, network=[" Host ", "container:db"], seccompProfile=["Unconfined"], cpus=[0, "1"], pidsLimit=[1.5]
        )

    def _docker_env(self):
        dice = self.dice
        values = _ENV_VALUES + [f"<${{{name}}}>" for name in _VARIABLES if dice.chance(self._reference_odds)]
        env = {name: dice.choice(values) for name in dice.some(_ENV_NAMES.split(), 7)}
        odd = {"10": ["x"], "9": ["x"], " PAD ": ["x"], "a-b": ["x"], "LINES": ["a\nb"], "NUL_TOKEN": ["a\0b"]}
        return env | dice.section(0.005 if self.release.env_file else 0.08, **odd)

    def _binds(self):
        dice, top = self.dice, self.top
        usual = [f"{top}/work/data", f"{top}/work//data/", f"{top}/link/data", f"{top}/outside", f"{top}/work/new/deep"]
        risky = [f"{top}/work/escape", f"{top}/work/escape/x", "/etc/ssl", "/var", "/", "relative", "/run/docker.sock"]
        risky += [self.home, f"{self.home}/.ssh", f"{self.env['HOME']}/.config/x", f" {top}/work/data", "/var/run/x"]
        targets = [
            "/data",
            "/data/",
            "/mnt/x",
            "/mnt/y",
            "/workspace",
            "/workspace/skills",
            "/workspace/data",
            "/agent/x",
        ]
        targets += ["/work", "/workspace/.agents/skills/", "/workspace/.openclaw/sandbox-skills/skills", "/openclaw"]
        return [
            f"{dice.choice(risky if dice.chance(0.12) else usual)}:{dice.choice(targets)}"
            + dice.pick("", ":ro", ":rw", ":ro,z")
            for _ in range(dice.randint(0, 3))
        ]

    def _browser(self):
        no_vnc = "enableNoVnc" if "browser.noVncEnabled" in self.release.absent_keys else "noVncEnabled"
        return {"enabled": self.dice.chance(0.9)} | self.dice.section(
            0.25,
            image=["browser:1", " browser:2 ", ""],
            containerPrefix=["b-", "browser-" * 6],
            network=["bridge", " custom ", "", "none"],
            cdpPort=[9333],
            vncPort=[5901],
            headless=[True, False],
            autoStartTimeoutMs=[5000],
            cdpSourceRange=["192.0.2.0/24", " "],
            binds=[self._binds()],
            **{no_vnc: [True, False]},
        )

    def _entry(self):
        dice, folders = self.dice, [f"{self.top}/work", f"{self.top}/spawned/", "~/spawned"]
        entry = dice.section(0.3, spawnedBy=["agent:main:main"], spawnedWorkspaceDir=folders, spawnedCwd=folders)
        if not self.release.isolation_subjects:
            return entry
        actors = [{"type": "human", "source": source, "id": "guest-1"} for source in ("profile", "profile", "channel")]
        actors += [{"type": "agent", "id": "main"}, {"type": "human", "source": "profile", "id": " Gäst "}]
        return (
            entry
            | dice.section(0.5, sandbox=["required"], createdActor=actors)
            | dice.section(0.2, sandboxMode=["off"])
        )

    def _supply_variables(self, config):
        dice, names = self.dice, _VARIABLES[1:]
        folders = {self.top, self.state, os.path.dirname(self.config_file)}
        for file in [*(f"{folder}/.env" for folder in sorted(folders)), f"{self.home}/.config/openclaw/gateway.env"]:
            if dice.chance(0.6):
                lines = [dice.choice(_DOTENV_LINES).format(name) for name in dice.some(names, 9)]
                self._put(file, "file", text=dice.pick("\n", "\n", "\r\n").join([*lines, ""]))
        if dice.chance(0.5):
            offers = dict.fromkeys(_VARIABLES, ("block", " padded ", " ", "${FROM_PROCESS}", "$${KEPT}"))
            direct = dice.section(0.2, **offers) if self.release.bare_env_names or dice.chance(0.1) else {}
            config["env"] = {"vars": dice.section(0.5, **offers)} | direct

    def _write_config(self, config):
        dice, folder = self.dice, os.path.dirname(self.config_file)

        def split(node, prefix):
            """Moves some keys of some sections to included files."""
            if not isinstance(node, dict):
                return node
            node = {key: split(value, prefix) for key, value in node.items()}
            if not dice.chance(0.05):
                return node
            moved = {key: node[key] if dice.chance(0.2) else node.pop(key) for key in dice.some(node, 4)}
            name = f"{prefix if dice.chance(0.95) else self.top + '/outside/'}part{len(self._tree)}.json5"
            self._put(os.path.join(folder, name), "file", text=self._json5(moved))
            return {"$include": dice.pick(name, [name]), **node}

        self._put(self.config_file, "file", text=self._json5(split(config, dice.pick("", "./", f"{folder}/"))))

    def _json5(self, tree):
        text = json.dumps(tree, ensure_ascii=self.dice.chance(0.5))
        return f"// a note\n{text[:-1]}, /* another */}}" if tree and self.dice.chance(0.3) else text
