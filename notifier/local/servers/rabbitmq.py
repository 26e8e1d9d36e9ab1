"""A private RabbitMQ, with an Erlang port mapper (epmd) and cookie of its own."""

import shutil
from pathlib import Path

from notifier.local import CannotStart, programs
from notifier.local.files import write_private
from notifier.local.ports import LOOPBACK, free_port, is_listening
from notifier.local.process import Process
from notifier.local.servers.base import Server

ERLANG_FLAGS = [
    "-start_epmd false",
    "-kernel inet_dist_use_interface {127,0,0,1}",
    # It carries only doorbells: two schedulers are plenty, and they need not spin while they wait.
    "+S 2:2 +SDcpu 1:1 +SDio 4 +sbwt none +sbwtdcpu none +sbwtdio none",
    # Erlang sizes these tables up front; RabbitMQ's defaults are for a million connections.
    "+P 65536 +Q 8192 +t 1048576",
]


class PortMapper(Process):
    def __init__(self, prefix: Path, folder: Path) -> None:
        self.port = free_port()
        command: list[str | Path] = [prefix / "bin/epmd", "-address", LOOPBACK, "-port", str(self.port)]
        super().__init__("epmd", command, log=folder / "epmd.log", cwd=folder, env={})

    def is_ready(self) -> bool:
        return is_listening(self.port)


class RabbitMQ(Server):
    package = "rabbitmq-server ==4.2.5"

    def __init__(self, folder: Path, node: str = "notifier", joining: "RabbitMQ | None" = None) -> None:
        """With `joining`, it is another node of that running one's cluster, and shares its users and port mapper."""
        if " " in str(programs.cache()):
            raise CannotStart(f"RabbitMQ cannot run from {programs.cache()}; choose a NOTIFIER_CACHE with no space.")
        super().__init__(folder)
        if joining:
            self.password = joining.password
            write_private(folder / ".erlang.cookie", joining.cookie)
        self.url = f"amqp://notifier:{self.password}@{LOOPBACK}:{self.port}//"
        self.data = folder / "data"
        self.port_mapper: PortMapper = joining.port_mapper if joining else PortMapper(self.prefix, folder)
        self.command = [self.prefix / "lib/rabbitmq/sbin/rabbitmq-server"]
        self.settings = {
            "listeners.tcp.1": f"{LOOPBACK}:{self.port}",
            "default_user": "notifier",
            "default_pass": self.password,
            "log.console.level": "warning",
            "collect_statistics_interval": "60000",
            # The log is held in memory until it is this large; the default is 512 MB.
            "raft.wal_max_size_bytes": "16000000",
        }
        self.environment.update(
            LANG="C.UTF-8",
            ERL_EPMD_ADDRESS=LOOPBACK,
            ERL_EPMD_PORT=str(self.port_mapper.port),
            ERL_CRASH_DUMP_SECONDS="0",
            RABBITMQ_NODENAME=f"{node}@localhost",
            RABBITMQ_DIST_PORT=str(free_port()),
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=" ".join(ERLANG_FLAGS),
            RABBITMQ_CONF_ENV_FILE=str(folder / "rabbitmq-env.conf"),
            RABBITMQ_CONFIG_FILE=str(folder / "rabbitmq.conf"),
            RABBITMQ_ADVANCED_CONFIG_FILE=str(folder / "advanced.config"),
            RABBITMQ_ENABLED_PLUGINS_FILE=str(folder / "enabled_plugins"),
            # Its disk monitor puts this path in a shell command, and hangs on an apostrophe.
            RABBITMQ_MNESIA_BASE="/proc/self/cwd/data" if "'" in str(folder) else str(self.data),
            RABBITMQ_LOG_BASE=str(folder),
            RABBITMQ_LOGS="-",
            # Makes the start script become the server, instead of staying behind as its parent.
            RUNNING_UNDER_SYSTEMD="true",
        )
        if joining:
            self.settings["cluster_formation.peer_discovery_backend"] = "classic_config"
            for number, member in enumerate((joining, self), start=1):
                name = member.environment["RABBITMQ_NODENAME"]
                self.settings[f"cluster_formation.classic_config.nodes.{number}"] = name
        self._own = [] if joining else [self.port_mapper]
        self.cookie: str = self._secret(".erlang.cookie")
        self._booted = self.data / "booted"

    @property
    def processes(self) -> list[Process]:
        return [*self._own, self]

    def launch(self) -> None:
        self.kill()
        if not self._booted.exists():  # A first start that was cut short leaves a node without its user.
            shutil.rmtree(self.data, ignore_errors=True)
        settings = "".join(f"{name} = {value}\n" for name, value in self.settings.items())
        write_private(self.folder / "rabbitmq.conf", settings)
        if not self.port_mapper.running:
            self.port_mapper.start()
        super().launch()

    def wait_ready(self) -> None:
        super().wait_ready()
        self._booted.touch()

    def ask_to_stop(self) -> None:
        if self.is_ready():
            super().ask_to_stop()
        else:  # Erlang drops a SIGTERM that comes while it boots.
            self.kill()

    def stop(self) -> None:
        super().stop()
        for process in self._own:
            process.stop()
