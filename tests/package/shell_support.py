"""Asks real shells for their completions."""

import os
import pty
import select
import shlex
import subprocess
import termios
import time

PATIENCE_S = 60
DONE = b"\x1e"
# `show` writes its words, as the shell has read them, and then a mark. Ctrl-T inserts every match.
SHOW = "show() { printf '%s\\0' \"$@\" $'\\036' >&$ANSWERS; }; PS1='$ '"
SETUP = {
    "bash": f"""{SHOW}; . /usr/share/bash-completion/bash_completion
bind '"\\C-t": insert-completions'
""",
    "zsh": f"""{SHOW}; fpath=($INSTALLED/share/zsh/site-functions $fpath)
autoload compinit; compinit -u -D; bindkey -e
every() {{ _main_complete; compstate[insert]=all; compstate[list]= }}
zle -C every complete-word every; bindkey '^T' every
""",
}


class Typist:
    """Types at an interactive bash or zsh, on a terminal."""

    def __init__(self, name, env, folder):
        self.terminal, far = pty.openpty()
        self.answers, writer = os.pipe()
        setup = folder.parent / f"setup.{name}"
        setup.write_text(SETUP[name])
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", name, *(["--norc"] if name == "bash" else ["-f"])],
            env=env | {"ANSWERS": str(writer), "TERM": "xterm", "HISTFILE": os.devnull},
            cwd=folder,
            pass_fds=[writer],
            **dict.fromkeys(("stdin", "stdout", "stderr"), far),
        )
        os.close(writer)
        self.far = far
        self.enter(f". {shlex.quote(str(setup))}; show")

    def enter(self, keys):
        deadline = time.monotonic() + PATIENCE_S
        # Until the line editor runs, the terminal itself would take the keys.
        while termios.tcgetattr(self.far)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        os.write(self.terminal, f"{keys}\n".encode())
        heard = screen = b""
        while DONE not in heard:
            ready = select.select([self.terminal, self.answers], [], [], PATIENCE_S)[0]
            assert ready, screen
            screen += os.read(self.terminal, 1 << 16) if self.terminal in ready else b""
            heard += os.read(self.answers, 1 << 16) if self.answers in ready else b""
        return heard.decode().split("\0")[:-2]

    def offers(self, line):
        words = self.enter(f"{line}\x14\x01show ")
        typed = shlex.split(f"{line}_")
        offered = words[len(typed) - 1 :]
        return set() if offered == [typed[-1][:-1]] else set(offered)

    def close(self):
        self.shell.kill()
        self.shell.wait()
        for fd in (self.terminal, self.far, self.answers):
            os.close(fd)


class Fish:
    def __init__(self, env, folder):
        self.options = {"env": env, "cwd": folder, "capture_output": True, "text": True}

    def offers(self, line):
        result = subprocess.run(
            ["fish", "-c", "complete -C $argv", line], check=True, **self.options
        )
        assert result.stderr == ""
        return {row.split("\t")[0] for row in result.stdout.splitlines()}

    def close(self):
        pass
