"""Lets a test look at a program between its stages."""

import json
import sys


def pause(**message):
    print(json.dumps(message), flush=True)
    if not sys.stdin.readline():
        sys.exit("stdin ended before the test said to go on")
