"""Asks whichever driver is installed a few hundred odd questions, and prints its answers as JSON.

Each group of cases runs in a child process. A case that crashes or hangs has that as its answer,
and a new child takes up the rest of the group. Needs only the standard library.
"""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from driver_cases import GROUPS


def run_cases(name, first):
    setup, cases = GROUPS[name]
    setup()
    for action in list(cases.values())[first:]:
        signal.alarm(15)
        try:
            answer = action()
        except (RuntimeError, AttributeError) as error:
            answer = str(error).rpartition(": ")[2]
        print(json.dumps(answer), flush=True)


def run_group(name):
    cases, answers = GROUPS[name][1], []
    while len(answers) < len(cases):
        command = [sys.executable, __file__, name, str(len(answers))]
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        answers += [json.loads(line) for line in child.stdout.splitlines()]
        if len(answers) < len(cases):
            answers.append("hang" if child.returncode == -signal.SIGALRM else "crash")
    return dict(zip(cases, answers, strict=True))


def main():
    with ThreadPoolExecutor(len(GROUPS)) as threads:
        parts = list(threads.map(run_group, [name for name in GROUPS if name != "alone"]))
    parts.append(run_group("alone"))
    lines = [f"{json.dumps(k)}: {json.dumps(v)}" for part in parts for k, v in part.items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        run_cases(sys.argv[1], int(sys.argv[2]))
    else:
        main()
