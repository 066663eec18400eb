"""The installed command, in a pipe or in a real pseudo-terminal."""

import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyte

CIWATCH = str(Path(sys.executable).with_name("ciwatch"))
_PATIENCE = 60


def environment(home, server=None, **more):
    """Nothing of the developer's own: no token, no gh, no proxy. A value of None unsets a variable."""
    env = {
        "PATH": os.defpath,
        "HOME": str(home),
        "TMPDIR": str(home),
        "GH_PATH": str(Path(home, "no-gh")),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
    }
    if server:
        env |= {"GITHUB_API_URL": server.url, "GH_TOKEN": "demo"}
    return {name: value for name, value in (env | more).items() if value is not None}


def run(*arguments, env, cwd=None, stdin=b""):
    done = subprocess.run(
        [CIWATCH, *map(str, arguments)],
        env=env,
        cwd=cwd or env["HOME"],
        input=stdin,
        capture_output=True,
        timeout=_PATIENCE,
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def wait_for(condition):
    """Wait for something that another process brings about, and that no terminal shows."""
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


class Terminal:
    """A command on a terminal of its own. `output` is all that it wrote, and `text` what is on screen."""

    def __init__(self, command, env, cwd=None, size=(120, 40), stdin=None, sends_hang_up=True):
        import fcntl
        import pty
        import termios

        def prepare_child():
            # The tests themselves may run in the background or under nohup, which ignore these.
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            if sends_hang_up:
                # A process gets SIGHUP only from its controlling terminal.
                fcntl.ioctl(1, termios.TIOCSCTTY, 0)

        self.master, child = pty.openpty()
        termios.tcsetwinsize(child, (size[1], size[0]))
        self.process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd or env["HOME"],
            stdin=child if stdin is None else stdin,
            stdout=child,
            stderr=child,
            start_new_session=True,
            preexec_fn=prepare_child,
        )
        self.name = os.ttyname(child)
        os.close(child)
        self.output = bytearray()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        if self.master is not None:
            os.close(self.master)

    @property
    def text(self):
        return "\n".join(self._screen.display)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def _read(self, deadline):
        """False once the command has closed its terminal."""
        ready, _, _ = select.select([self.master], [], [], max(0, deadline - time.monotonic()))
        assert ready and time.monotonic() < deadline, f"gave up waiting at:\n{self.text}"
        try:
            data = os.read(self.master, 65536)
        except OSError:
            data = b""
        self.output += data
        self._stream.feed(data)
        return bool(data)

    def until(self, condition, within=_PATIENCE):
        """`condition` is text to see, or a function."""
        deadline = time.monotonic() + within
        while not (condition() if callable(condition) else condition in self.text):
            assert self._read(deadline), f"it ended at:\n{self.text}"

    def read_until(self, moment):
        """For benchmarks, which must keep the terminal from filling up while they measure."""
        while (left := moment - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                self._read(time.monotonic() + _PATIENCE)

    def exit_code(self):
        deadline = time.monotonic() + _PATIENCE
        while self.master is not None and self._read(deadline):
            pass
        return self.process.wait(_PATIENCE)

    def freeze(self, is_frozen=True):
        """Take no more output, as a dead SSH link does once its buffers are full."""
        import termios

        descriptor = os.open(self.name, os.O_WRONLY | os.O_NOCTTY)
        termios.tcflow(descriptor, termios.TCOOFF if is_frozen else termios.TCOON)
        os.close(descriptor)

    def hang_up(self):
        os.close(self.master)
        self.master = None
