"""Restarts of the plugin and the kubelet, and the life of a share's file."""

import os
import shutil
import signal
import threading

import pytest
from plugin_support import eventually, refusal, share_of, share_path
from tenant_support import preloaded

# More than it takes the plugin to give a pod up.
LISTS = 7


def test_it_waits_for_a_kubelet_and_follows_its_restart(bare_node):
    node = bare_node
    node.launch()
    node.await_line("waiting for the kubelet")
    node.kubelet.start()
    [ids] = node.connect()
    grant = node.endpoint.allocate(ids[:4])
    node.kubelet.pods["train"] = [ids[:4]]
    node.kubelet.await_lists(1)
    node.kubelet.stop()
    node.await_line("ended pods' shares stay")
    node.kubelet.start()
    assert node.connect() == [ids]
    assert share_of(grant)["memory"] == "4G"
    assert share_of(node.endpoint.allocate(ids[4:6]))["memory"] == "2G"


def test_it_registers_again_when_the_kubelet_drops_its_watch(node):
    cards = node.start()
    node.endpoint.channel.close()
    assert node.connect() == cards


def test_a_refused_registration_is_explained_and_tried_again(node):
    node.kubelet.refusal = "not 100% ready: é"
    node.launch()
    node.await_line("kubelet.sock refused: not 100% ready: é")
    node.kubelet.refusal = ""
    node.connect()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_and_leaves_the_shares(node, number):
    [ids] = node.start()
    grant = node.endpoint.allocate(ids[:1])
    node.process.send_signal(number)
    assert node.process.wait() == 0
    assert not node.endpoint.path.exists()
    assert node.shares() == {share_path(grant)}


def test_a_second_copy_is_refused_and_harms_nothing(node, tmp_path):
    [ids] = node.start()
    for stage, where in [(node.stage, node.stage), (tmp_path / "other", node.endpoint.path)]:
        second = node.machine.run(*node.command(stage=stage))
        assert second.returncode == 125
        assert "another device plugin is running" in second.stderr and str(where) in second.stderr
    assert node.endpoint.path.exists()
    assert share_of(node.endpoint.allocate(ids[:1]))["memory"] == "1G"


def test_only_the_shares_of_ended_pods_are_freed(node):
    [ids] = node.start()
    init, app, lone_init, ended = ids[:8], ids[2:5], ids[8:10], ids[10:12]
    paths = [share_path(node.endpoint.allocate(units)) for units in (init, app, lone_init, ended)]
    node.kubelet.pods = {"reuses": [app], "only-init": [[]], "brief": [ended]}
    node.kubelet.await_lists(1)
    del node.kubelet.pods["brief"]
    node.await_line(f"freed the share {paths[3].stem} of lab/brief")
    assert node.shares() == set(paths[:3])

    node.kubelet.pods = {}
    eventually(lambda: node.shares() == {paths[2]})
    node.endpoint.prefer(ids[10:], 3, lone_init)
    assert node.shares() == {paths[2]}
    node.endpoint.prefer(ids, 1)
    assert node.shares() == set() == set((node.stage / "deeds").iterdir())


def test_a_later_pod_with_the_same_units_keeps_the_file(node):
    """Even if its container is one that the kubelet does not list."""
    [ids] = node.start()
    first = share_of(node.endpoint.allocate(ids[:2]))
    node.kubelet.pods = {"old": [ids[:2]]}
    node.kubelet.await_lists(1)

    asked, allocated, listing = threading.Event(), threading.Event(), node.kubelet.listing

    def stale_listing():
        answer = listing()
        asked.set()
        allocated.wait()
        return answer

    node.kubelet.listing = stale_listing
    asked.wait()
    node.kubelet.pods = {}
    grant = node.endpoint.allocate(ids[:2])
    allocated.set()
    node.kubelet.await_lists(LISTS)
    assert share_of(grant) == first


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(b"\x0a\x7f", "not valid protobuf"), (bytes(5 << 20), "and the limit is 4194304")],
    ids=["malformed", "oversized"],
)
def test_a_list_that_cannot_be_read_frees_nothing(node, answer, cause):
    [ids] = node.start()
    path = share_path(node.endpoint.allocate(ids[:2]))
    node.kubelet.pods = {"train": [ids[:2]]}
    node.kubelet.await_lists(1)
    node.kubelet.listing = lambda: answer
    node.await_line(cause)
    node.kubelet.await_lists(LISTS)
    assert node.shares() == {path}


def test_after_a_kill_it_keeps_running_pods_terms_and_frees_the_rest(node):
    [ids] = node.start()
    kept, _ = node.endpoint.allocate(ids[:2]), node.endpoint.allocate(ids[2:5])
    before = share_of(kept), share_path(kept).stat().st_ino
    node.kubelet.pods = {"kept": [ids[:2]], "ended": [ids[2:5]]}
    node.kubelet.await_lists(1)
    node.kill()
    del node.kubelet.pods["ended"]
    (node.stage / "deeds" / "torn.json").write_text('{"card": ')

    assert node.start("--cap") == [ids]
    eventually(lambda: node.shares() == {share_path(kept)})
    node.endpoint.call("PreStartContainer", devices_ids=ids[:2])
    assert (share_of(kept), share_path(kept).stat().st_ino) == before
    assert "compute" in share_of(node.endpoint.allocate(ids[2:5]))


def test_a_new_unit_waits_for_the_pods_that_hold_the_old_one(node):
    first, _ = node.start(gpus=2)
    node.endpoint.allocate(first[:40])
    node.kubelet.pods = {"old": [first[:40]]}
    node.kubelet.await_lists(1)
    node.kill()
    first, second = node.start("--unit=512M", gpus=2)
    code, text = refusal(node.endpoint.allocate, first[40:])
    assert code == "FAILED_PRECONDITION"
    assert "lab/old holds units of 1 GiB" in text
    assert share_of(node.endpoint.allocate(second[:4]))["memory"] == "2G"


def test_whatever_was_lost_is_put_back_before_a_container_starts(node):
    [ids] = node.start()
    grant = node.endpoint.allocate(ids[:3])
    share = share_of(grant)
    node.kill()
    shutil.rmtree(node.stage)
    node.start()
    share_path(grant).mkdir()
    (node.stage / "libtranche.so").unlink()
    node.machine.state.rmdir()
    node.endpoint.call("PreStartContainer", devices_ids=ids[:3])
    assert share_of(grant) == share
    assert all(os.path.exists(mount.host_path) for mount in grant.mounts)


def test_a_directory_is_not_taken_for_a_staged_file(node):
    """The loader would pass over it, and the container would run with no limits."""
    [ids] = node.start()
    for name in ("libtranche.so", "ld.so.preload", "tranche"):
        file = node.stage / name
        staged = file.read_bytes()
        file.unlink()
        file.mkdir()
        node.endpoint.call("PreStartContainer", devices_ids=ids[:1])
        assert file.read_bytes() == staged


def test_a_share_that_cannot_be_written_is_refused(node):
    [ids] = node.start()
    (node.stage / "shares").rmdir()
    (node.stage / "shares").touch()
    code, text = refusal(node.endpoint.allocate, ids[:1])
    assert code == "INTERNAL" and "Not a directory" in text


def test_a_pods_record_goes_when_its_last_process_has(node):
    [ids] = node.start()
    name = share_of(node.endpoint.allocate(ids[:1]))["name"]
    process = preloaded(node.machine, TRANCHE_NAME=name, TRANCHE_MEMORY="1G").open()
    [record] = node.machine.state.glob(f"*.{name}.tenant")
    node.kubelet.await_lists(2)
    assert record.exists()
    process.kill()
    eventually(lambda: not record.exists())


def test_only_plain_files_are_taken_for_records(node):
    node.start()
    link, pipe, folder, hard, huge, odd = (
        node.machine.state / f"0.{kind}@k8s-{'0' * 16}.tenant"
        for kind in ("link", "pipe", "folder", "hard", "huge", "%s\n\x1b")
    )
    outside = node.machine.scratch / "outside"
    outside.write_text("kept")
    link.symlink_to(outside)
    os.mkfifo(pipe)
    folder.mkdir()
    os.link(outside, hard)
    odd.touch()
    with huge.open("w") as file:
        file.truncate(1 << 40)
    eventually(lambda: not any(file.exists() for file in (hard, huge, odd)))
    node.kubelet.await_lists(2)
    assert set(node.machine.state.iterdir()) == {link, pipe, folder}
    assert outside.read_text() == "kept"


@pytest.mark.parametrize(
    ("mode", "files", "after"), [(0o755, [], 0o1777), (0o755, ["x"], 0o755), (0o770, [], 0o770)]
)
def test_only_a_state_directory_as_the_kubelet_makes_it_is_opened(node, mode, files, after):
    state = node.machine.state
    state.mkdir()
    state.chmod(mode)
    for name in files:
        (state / name).touch()
    node.start()
    assert state.stat().st_mode & 0o7777 == after
    if after == mode:
        node.await_line("give it the mode 1777")
