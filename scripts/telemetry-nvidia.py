"""Sets inferpair's NVIDIA figures against NVML's. Run it through telemetry-nvidia.sh."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from datetime import datetime
from pathlib import Path

import pynvml  # type: ignore[import-not-found, import-untyped, unused-ignore]

GIB = 1 << 30
SERVER_GIB, STRANGER_GIB = 8, 2

# Arguments: GiB to hold, seconds of each burst of work, and a file that gets its pid once it is ready.
LOAD = """
import os, sys, time, torch
held = torch.zeros(int(sys.argv[1]) << 30, dtype=torch.uint8, device="cuda")
burst = float(sys.argv[2])
matrix = torch.randn(4096, 4096, dtype=torch.float16, device="cuda")
(matrix @ matrix).sum().item()
open(sys.argv[3], "w").write(str(os.getpid()))
while True:
    until = time.time() + burst
    while time.time() < until:
        for _ in range(20):
            matrix @ matrix
        torch.cuda.synchronize()
    time.sleep(1.3)
"""


class Meter:
    """Logs NVML's energy counter and memory figures, far more often than inferpair samples."""

    def __init__(self) -> None:
        pynvml.nvmlInit()
        self.gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
        self.joules: list[tuple[float, float]] = []
        self.peak_by_pid: dict[int, int] = {}
        self.peak = 0
        threading.Thread(target=self.log, daemon=True).start()

    def log(self) -> None:
        while True:
            joules = pynvml.nvmlDeviceGetTotalEnergyConsumption(self.gpu) / 1000
            self.joules.append((time.time(), joules))
            memory = pynvml.nvmlDeviceGetMemoryInfo(self.gpu, pynvml.nvmlMemory_v2)
            self.peak = max(self.peak, memory.used)
            for process in pynvml.nvmlDeviceGetComputeRunningProcesses(self.gpu):
                before = self.peak_by_pid.get(process.pid, 0)
                self.peak_by_pid[process.pid] = max(before, process.usedGpuMemory or 0)
            time.sleep(0.02)

    def between(self, began: str, seconds: float) -> float:
        start = datetime.fromisoformat(began).timestamp()
        first = min(self.joules, key=lambda row: abs(row[0] - start))
        last = min(self.joules, key=lambda row: abs(row[0] - start - seconds))
        return last[1] - first[1]


def load_command(gib: int, burst: float, ready: Path) -> list[str]:
    return [sys.executable, "-c", LOAD, str(gib), str(burst), str(ready)]


def agrees(what: str, got: float, want: float, tolerance: float) -> bool:
    error = got / want - 1
    print(f"  {what}: {got:.2f} against NVML's {want:.2f} ({error:+.1%})", flush=True)
    return abs(error) <= tolerance


def check_capture(
    inferpair: str, out: Path, label: str, port: str, meter: Meter
) -> bool:
    ready, capture = out / f"{label}.pid", out / label
    server = (
        f"{shlex.join(load_command(SERVER_GIB, 1.7, ready))} & "
        f"until [ -s {shlex.quote(str(ready))} ]; do sleep 0.2; done; sleep 1; "
        f"exec {shlex.quote(inferpair)} demo serve --listen 127.0.0.1:{port}"
    )
    script = out / f"{label}.sh"
    script.write_text(server)
    target = ["--url", f"127.0.0.1:{port}", "--cmd", shlex.join(["sh", str(script)])]
    workload = ["--concurrency", "1", "--runs", "1", "--max-tokens", "640"]
    names = ["--label", label, "--out", str(capture)]
    subprocess.run(
        [inferpair, "capture", *target, *workload, *names],
        check=True,
        stdout=sys.stderr,
    )

    shown = subprocess.check_output(
        [inferpair, "show", str(capture), "--format", "json"]
    )
    setting = json.loads(shown)["settings"][f"{label}-c1"]
    passes = json.loads((capture / "manifest.json").read_text())["passes"]
    timed = [one for one in passes if one["view"] == "timed"]
    joules = sum(meter.between(one["began"], one["wall_s"]) for one in timed)
    seconds = sum(one["wall_s"] for one in timed)
    watts = setting["telemetry"]["power1_average"]["mean"] / 1e6
    own = meter.peak_by_pid[int(ready.read_text())]
    print(f"{label}: {seconds:.1f} s timed, {setting['telemetry_samples']} samples")
    results = [
        agrees("energy in J", setting["energy_j"], joules, 0.05),
        agrees("mean power in W", watts, joules / seconds, 0.05),
        agrees(
            "peak VRAM in GiB",
            setting["peak_sampled_vram_bytes"] / GIB,
            meter.peak / GIB,
            0.01,
        ),
        agrees(
            "the server's VRAM in GiB",
            setting["peak_process_vram_bytes"] / GIB,
            own / GIB,
            0.01,
        ),
    ]
    return all(results) and own > SERVER_GIB * GIB


def main() -> int:
    inferpair, out, port = sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3]
    out.mkdir(parents=True, exist_ok=True)
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # NVML's order
    meter = Meter()
    good = check_capture(inferpair, out, "alone", port, meter)

    ready = out / "stranger.pid"
    stranger = subprocess.Popen(load_command(STRANGER_GIB, 0, ready))
    try:
        while not ready.exists() and stranger.poll() is None:
            time.sleep(0.2)
        good &= check_capture(inferpair, out, "shared", port, meter)
    finally:
        stranger.kill()
        stranger.wait()

    command = [
        inferpair,
        "compare",
        str(out / "alone"),
        str(out / "shared"),
        "--format",
        "json",
    ]
    compared = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    warnings: list[str] = json.loads(compared.stdout)["warnings"]
    print(*warnings, sep="\n")
    others = [warning for warning in warnings if "another process" in warning]
    good &= len(others) == 1 and "stock's runs" not in others[0]
    print("they agree" if good else "they differ")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
