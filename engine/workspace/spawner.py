"""The first process of a sandbox. It starts commands and opens files for the server.

It runs as a script under `python -I -S` and imports little, because every sandbox holds one.
Requests are length-prefixed `marshal` tuples, with file descriptors attached. A reply is two
integers: the request's number, and an exit code or an errno.
"""

# ruff: noqa: PTH103, PTH120, PTH208
import _signal  # type: ignore[import-not-found]
import _socket
import errno
import marshal
import os
import resource
import select
import struct
import sys
import time

LENGTH = struct.Struct("!I")
REPLY = struct.Struct("!QI")
OUTPUT_LIMIT = 2**30

# Every process inherits this limit, which Linux has not enforced since 2.4. Each command gets its
# own value, and so its descendants can be found after any number of forks and setsids.
_MARK = 10  # RLIMIT_LOCKS
_MARKS = 2**32
_LINUX = sys.platform == "linux"
_TICK = 0.05 if _LINUX else 50  # epoll counts in seconds, and poll in milliseconds
_SIGNALS = (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT, _signal.SIGTERM, _signal.SIGQUIT)


def receive(link: _socket.socket, fds: list[int]) -> bytes:
    """Read what has arrived, and add the descriptors that came with it to `fds`."""
    data, controls, _, _ = link.recvmsg(65536, _socket.CMSG_SPACE(64))
    for _, _, packed in controls:
        for (fd,) in struct.iter_unpack("i", packed):
            os.set_inheritable(fd, False)
            fds.append(fd)
    return data


def send(link: _socket.socket, data: bytes | memoryview, fds: list[int]) -> int:
    packed = struct.pack(f"{len(fds)}i", *fds)
    return link.sendmsg([data], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)] if fds else [])


class Output:
    """Copies a pipe to a host file. Given the file itself, `>/dev/stderr` would truncate it."""

    def __init__(self, number: int, file: int) -> None:
        self.number = number
        self.file: int | None = file
        self.room = OUTPUT_LIMIT
        self.failure = 0
        self.pipe, self.inlet = os.pipe()
        os.set_blocking(self.pipe, False)

    def copy(self) -> bool:
        """Move one piece. False at the end of the pipe; raises if it is merely empty."""
        data = rest = os.read(self.pipe, 2**20 if self.file is not None else 2**16)
        try:
            while rest and self.file is not None and not self.failure:
                if not self.room:
                    raise OSError(errno.EFBIG, "")
                written = os.write(self.file, rest[: self.room])
                self.room -= written
                rest = rest[written:]
        except OSError as error:
            self.failure = error.errno or errno.EIO
        return bool(data)

    def finish(self) -> None:
        """From here on, what background processes print is dropped."""
        try:
            self.copy()
        except BlockingIOError:
            pass
        finally:
            if self.file is not None:
                os.close(self.file)
            self.file = None


class Spawner:
    def __init__(self, link: _socket.socket) -> None:
        self.link = link
        self.inbox = bytearray()
        self.fds: list[int] = []
        self.env: dict[str, str] = {}
        self.first_mark = (int.from_bytes(os.urandom(3)) + 1) * _MARKS
        self.commands: dict[int, tuple[int, float, list[Output]]] = {}  # by process id
        self.outputs: dict[int, Output] = {}  # by pipe
        # Commands that have exited, while their output may still be held: deadline, code, outputs.
        self.lingering: dict[int, tuple[float, int, list[Output]]] = {}
        self.doomed: set[int] = set()
        self.poller = select.epoll() if _LINUX else select.poll()

    def serve(self) -> None:
        wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        _signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        for fd in (wakeup, self.link.fileno()):
            self.poller.register(fd, select.POLLIN)
        while True:
            for fd, _ in self.poller.poll(_TICK if self.lingering else None):
                if fd in self.outputs:
                    self.pump(self.outputs[fd])
                elif fd == wakeup:
                    os.read(wakeup, 4096)
                    self.reap()
                elif not self.take_requests():
                    return
            if self.doomed:
                self.end_trees(self.doomed)
                self.doomed.clear()
            for number, (deadline, code, outputs) in list(self.lingering.items()):
                held = any(self.outputs.get(output.pipe) is output for output in outputs)
                if not held or time.monotonic() >= deadline:
                    del self.lingering[number]
                    self.conclude(number, outputs, code)

    def take_requests(self) -> bool:
        data = receive(self.link, self.fds)
        self.inbox += data
        while len(self.inbox) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self.inbox)[0]
            if len(self.inbox) < end:
                break
            number, verb, count, arguments = marshal.loads(self.inbox[LENGTH.size : end])
            fds = self.fds[:count]
            del self.inbox[:end], self.fds[:count]
            try:
                getattr(self, f"do_{verb}")(number, *arguments, *fds)
            except OSError as error:
                self.reply(number, error.errno or errno.EIO)
        return bool(data)

    def reply(self, number: int, value: int, fd: int | None = None) -> None:
        send(self.link, REPLY.pack(number, value), [] if fd is None else [fd])
        if fd is not None:
            os.close(fd)

    def do_start(self, number: int, folder: str, env: dict[str, str]) -> None:
        os.chdir(folder)
        self.env = env
        self.reply(number, 0)

    def do_listen(self, number: int, address: str | tuple[str, int]) -> None:
        listener = _socket.socket(_socket.AF_UNIX if isinstance(address, str) else _socket.AF_INET)
        listener.bind(address)
        listener.listen(512)
        self.reply(number, 0, listener.detach())

    def do_open(self, number: int, path: str, writing: bool) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if writing else os.O_RDONLY
        if writing and not os.path.lexists(folder := os.path.dirname(path) or "."):
            os.makedirs(folder, exist_ok=True)
        self.reply(number, 0, os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666))

    def do_kill(self, _: int, number: int) -> None:
        self.doomed.add(number)

    def do_run(
        self,
        number: int,
        argv: list[str],
        env: dict[str, str],
        linger: float,
        stdin: int,
        *files: int,
    ) -> None:
        outputs = [Output(number, file) for file in files]
        for output in outputs:
            self.outputs[output.pipe] = output
            self.poller.register(output.pipe, select.POLLIN)
        streams = (stdin, outputs[0].inlet, outputs[-1].inlet)
        try:
            pid = self.spawn(number, argv, self.env | env, streams)
            self.commands[pid] = (number, linger, outputs)
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            reason = "command not found" if missing else getattr(error, "strerror", error)
            os.write(streams[2], f"{argv[0][:200]}: {reason}\n".encode(errors="replace"))
            self.conclude(number, outputs, 127 if missing else 126)
        finally:
            for fd in set(streams):
                os.close(fd)

    def spawn(
        self, number: int, argv: list[str], env: dict[str, str], streams: tuple[int, ...]
    ) -> int:
        os.putenv("PATH", env["PATH"])
        if _LINUX:
            resource.setrlimit(_MARK, (self.first_mark + number, resource.RLIM_INFINITY))
        actions = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(streams)]
        return os.posix_spawnp(
            argv[0], argv, env, file_actions=actions, setsid=True, setsigdef=_SIGNALS
        )

    def pump(self, output: Output) -> None:
        try:
            if not output.copy():
                self.poller.unregister(output.pipe)
                del self.outputs[output.pipe]
        except BlockingIOError:
            return
        if output.file is not None and output.failure:
            self.doomed.add(output.number)
        self.release(output)

    def release(self, output: Output) -> None:
        if output.file is None and output.pipe not in self.outputs:
            os.close(output.pipe)

    def reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in self.commands:
                code = os.waitstatus_to_exitcode(status)
                number, linger, outputs = self.commands.pop(pid)
                deadline = time.monotonic() + linger
                self.lingering[number] = (deadline, code if code >= 0 else 128 - code, outputs)

    def conclude(self, number: int, outputs: list[Output], code: int) -> None:
        """Reply with the exit code and, above its eight bits, the errno of a failed output."""
        for output in outputs:
            output.finish()
            self.release(output)
        self.reply(number, code | max(output.failure for output in outputs) << 8)

    def end_trees(self, numbers: set[int] | range) -> None:
        for pid, (number, *_) in self.commands.items():
            if number in numbers:
                _kill(-pid)
        seen = {os.getpid()}
        while _LINUX and (
            found := [
                pid
                for pid in map(int, filter(str.isdigit, os.listdir("/proc")))
                if pid not in seen and _mark_of(pid) - self.first_mark in numbers
            ]
        ):
            seen.update(found)
            for pid in found:
                _kill(pid)


def _mark_of(pid: int) -> int:
    try:
        return resource.prlimit(pid, _MARK)[0]
    except OSError:
        return -1


def _kill(pid: int) -> None:
    try:
        os.kill(pid, _signal.SIGKILL)
    except OSError:
        return


def main() -> None:
    # Signals with no handler do not reach the first process of a PID namespace from inside it.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    if os.getpid() == 1:
        import ctypes

        if ctypes.CDLL(None).prctl(4, 0, 0, 0, 0):  # PR_SET_DUMPABLE: no ptrace, no /proc/1/fd
            sys.exit("The sandbox's first process could not protect itself.")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, 10240)), hard))
    spawner = Spawner(_socket.socket(fileno=0))
    try:
        spawner.serve()
    finally:
        spawner.end_trees(range(_MARKS))


if __name__ == "__main__":
    main()
    os._exit(0)
