"""The shim can fail whatever the library asks of glibc and the kernel."""

import re
from pathlib import Path

import pytest
from source_tools import SOURCE, output_of, table_rows

TABLES = Path(__file__).with_name("shim") / "fallible.h"

# Given valid arguments. A string, signal-set or mutex function needs no entry.
CANNOT_FAIL = """
    __cxa_finalize __errno_location __stack_chk_fail __tls_get_addr bcmp clock_gettime
    clock_nanosleep dirfd dl_iterate_phdr dladdr dlclose dlerror free getauxval getenv geteuid
    pthread_detach pthread_join pthread_once pthread_self pthread_setcancelstate pthread_sigmask
    getegid getpid qsort sched_yield sem_init
"""
PURE = r"(__)?(mem(?!fd)|st[rp](?!n?dup)|v?snprintf)\w*|sig\w+|pthread_mutex_\w+"
VARIABLES = {"__environ", "environ", "_r_debug"}


def names_in(table):
    return {name for (name,) in table_rows(TABLES, table, "name, ...", ["name"])}


@pytest.mark.no_sanitizer("an instrumented library imports the sanitizer's functions")
def test_every_fallible_import_of_the_library_can_be_failed(machine):
    listing = output_of("nm", "-D", "--undefined-only", machine.library)
    imports = set(re.findall(r" (\w+)@+GLIBC", listing))
    assert "malloc" in imports
    rest = imports - names_in("FALLIBLE") - set(CANNOT_FAIL.split()) - VARIABLES
    assert [name for name in sorted(rest) if not re.fullmatch(PURE, name)] == []


def test_every_direct_system_call_of_the_library_can_be_failed():
    layers = ["base", "config", "driver", "ledger", "policy", "preload", "tenant"]
    text = "".join(p.read_text() for name in layers for p in (SOURCE / name).rglob("*.[ch]"))
    made = set(re.findall(r"\bSYS_([a-z]\w*)", text))
    assert made - names_in("SYSTEM_CALLS") == {"close", "getgid"}
