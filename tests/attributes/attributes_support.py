"""Runs scripts of attribute calls, and makes random ones."""

import random
from dataclasses import dataclass

SHARED, CARVEOUT, LARGE_CLUSTERS, POLICY = 8, 9, 14, 15
INVALID_VALUE, INVALID_HANDLE, OUT_OF_RESOURCES = 1, 400, 701
KIB = 1024
MOST = 232448
SIZES = (0, 1, KIB, 16 * KIB, 40 * KIB, 48 * KIB, 64 * KIB, 100_000, MOST - 8 * KIB, MOST)
LAUNCHES = ("launch", "launch", "launch_ex", "cooperative", "capture", "node", "node_set")
LAUNCHES += ("exec_set", "blocks", "best_grid", "spare", "clusters")


def play(machine, lines, prefix=(), env=None):
    """The code and value of each line, and what was said on stderr."""
    program = machine.build / "tests" / "attributes" / "attribute_script"
    done = machine.run(*prefix, program, input="".join(f"{line}\n" for line in lines), env=env)
    answers = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    assert done.returncode == 0, (lines[: len(answers) + 1][-5:], done.stderr[-2000:])
    assert len(answers) == len(lines)
    return answers, done.stderr


def under_tranche(machine, *flags):
    return (machine.tranche, "run", *flags, "--")


@dataclass(eq=False)
class Handle:
    slot: int
    kind: str  # function, kernel, module or library
    place: int | None  # its context; None for a library and its kernels
    within: tuple  # the handles that it ends with
    size: int = 48 * KIB  # the last that was set through it


class Sequence:
    """Uses only live handles, since what a driver does with a dead one varies from run to run."""

    def __init__(self, seed, places, context_ends):
        self.random = random.Random(seed)
        self.places = places
        self.context_ends = context_ends
        self.lines = ["use 0"]
        self.here = 0
        self.used = {0}
        self.live = []

    def say(self, *words):
        self.lines.append(" ".join(str(word) for word in words))

    def pick(self, *kinds, anywhere=False):
        usable = [h for h in self.live if anywhere or h.place in (None, self.here)]
        found = [handle for handle in usable if handle.kind in kinds]
        return self.random.choice(found) if found else None

    def make(self, step, kind, place, parent=None, *more):
        slot = min(set(range(1, 256)) - {handle.slot for handle in self.live})
        self.live.append(Handle(slot, kind, place, (parent, *parent.within) if parent else ()))
        self.say(step, slot, *([parent.slot] if parent else []), *more)
        return self.live[-1]

    def load(self):
        name = int(self.random.random() < 0.25)
        way = self.random.randrange(6)
        library, kernel = self.pick("library"), self.pick("kernel")
        if len(self.live) > 14:
            self.unload()
        elif way == 0:
            module = self.make("module", "module", self.here)
            self.make("function", "function", self.here, module, name)
        elif way == 1 and library:
            module = self.make("module_of", "module", self.here, library)
            self.make("function", "function", self.here, module, name)
        elif way > 2 and kernel:
            self.make("function_of", "function", self.here, kernel)
        else:
            self.make("kernel", "kernel", None, self.make("library", "library", None), name)

    def unload(self):
        handle = self.pick("module", "library")
        if not handle:
            return
        for place in sorted(self.used):
            self.lines += [f"use {place}", "ungraph"]
        self.say("use", self.here)
        self.say(f"unload_{handle.kind}", handle.slot)
        # A library's module refuses to be unloaded.
        if not handle.within:
            self.live = [h for h in self.live if h is not handle and handle not in h.within]

    def move(self):
        if self.context_ends and self.random.random() < 0.15:
            self.context_ends -= 1
            self.say("end", self.random.randrange(2))
            self.live = [handle for handle in self.live if handle.place != self.here]
            self.used.remove(self.here)
        elif 0 in self.used and self.random.random() < 0.3:
            self.say("borrow")
        self.here = self.random.choice(self.places)
        self.used.add(self.here)
        self.say("use", self.here)

    def device(self):
        return self.here // 2 if self.random.random() < 0.85 else self.random.choice((0, 1, 9, -1))

    def addressed(self):
        """A handle, and the prefix of the calls for it: now and then none, or the wrong kind's."""
        handle = self.pick("function", "kernel", anywhere=self.random.random() < 0.2)
        if not handle or self.random.random() < 0.02:
            handle = Handle(0, self.random.choice(("function", "kernel")), None, ())
        as_kernel = (handle.kind == "kernel") != (self.random.random() < 0.03)
        return handle, "kernel_" if as_kernel else ""

    def set_size(self):
        handle, prefix = self.addressed()
        handle.size = self.random.choice((*SIZES, handle.size, handle.size, -1, MOST + 1))
        self.say(prefix + "set", handle.slot, SHARED, handle.size, self.device())

    def set_other(self):
        handle, prefix = self.addressed()
        # A negative attribute crashes the real driver.
        which = self.random.choice((CARVEOUT,) * 4 + (LARGE_CLUSTERS, POLICY, 0, 10, 16, 99))
        value = self.random.choice((-2, -1, 0, 1, 1, 50, 100, 101))
        if self.random.random() < 0.1:
            self.say(prefix + "cache", handle.slot, self.random.randrange(5), self.device())
        elif self.random.random() < 0.02:
            self.say("context_cache", self.random.randrange(4))
        for _ in range(self.random.randint(1, 2)):
            self.say(prefix + "set", handle.slot, which, value, self.device())

    def get(self):
        handle, prefix = self.addressed()
        which = self.random.choice((SHARED,) * 6 + (CARVEOUT, LARGE_CLUSTERS, POLICY, 0, 16))
        self.say(prefix + "get", handle.slot, which, self.device())

    def use_size(self):
        handle = self.pick("function", "kernel")
        if not handle:
            return
        set_size = max(handle.size, 0)
        size = self.random.choice((set_size, set_size, 0, set_size + 1, self.random.choice(SIZES)))
        step = self.random.choice(LAUNCHES + ("legacy",) * (handle.kind == "function"))
        names_kind = step in ("capture", "node", "node_set", "exec_set")
        third = handle.kind == "kernel" if names_kind else self.random.randrange(2)
        self.say(step, handle.slot, size, int(third), self.random.randrange(2))

    def use_graph(self):
        step = self.random.choice(("instantiate", "replay", "node_attribute"))
        self.say(step, self.random.randrange(2))


def random_script(seed, length, places=(0, 1), context_ends=100):
    sequence = Sequence(seed, places, context_ends)
    weights = {
        sequence.load: 4,
        sequence.unload: 0.5,
        sequence.move: 2,
        sequence.set_size: 30,
        sequence.set_other: 6,
        sequence.get: 15,
        sequence.use_size: 30,
        sequence.use_graph: 8,
    }
    while len(sequence.lines) < length:
        sequence.random.choices(list(weights), list(weights.values()))[0]()
    return sequence.lines
