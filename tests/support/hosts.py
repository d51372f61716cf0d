"""Other machines, played by sshd on loopback. Each has its own processes, home and temporary folder."""

import getpass
import socket
import subprocess
import sys

from support.repo import eventually


class SshHost:
    def __init__(self, folder, hidden, sshd, variables=""):
        """It cannot see the folder `hidden`, if one is given. Podman cannot start where that is so."""
        self.folder, self.tmp = folder, folder / "tmp"
        self.tmp.mkdir(parents=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        key = folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\nPidFile none\n"
            "StrictModes no\nPermitUserRC no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv HOME={folder} TMPDIR={self.tmp} ON_HOST={folder.name} {variables}\n"
        )
        (folder / "ssh_config").write_text(
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nIdentityFile {key}\n"
            "IdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\nStrictHostKeyChecking no\n"
            "UserKnownHostsFile /dev/null\nLogLevel ERROR\n"
        )
        machine = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent", "--proc", "/proc"]
        machine += ["--tmpfs", hidden, "--tmpfs", "/run", "--dir", "/run/sshd"]
        self._argv = [sshd, "-D", "-e", "-f", folder / "sshd_config"]
        if hidden:
            self._argv[:0] = machine
        self.boot()

    def boot(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._argv, stderr=log)
        assert eventually(self._is_up, 20), (self.folder / "log").read_text()

    def pull_the_plug(self):
        self._process.kill()
        self._process.wait()
        assert eventually(lambda: not self._is_up())

    def option(self, python=sys.executable):
        return f"--tx=ssh={self.folder.name}//ssh_config={self.folder}/ssh_config//python={python}//chdir={self.folder}/work"

    def _is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
