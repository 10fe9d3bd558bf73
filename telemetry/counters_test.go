package telemetry

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferpair/inferpair/fixtures/sysfs"
)

func TestMI300Counters(t *testing.T) {
	energy := values{energyUsed: 3e16} // over a year at 700 W
	all := values{
		energyUsed: 3e16, controlCycles: 1000, processorHot: 1, powerLimited: 2, socketTooHot: 3, regulatorsTooHot: 4,
		memoryTooHot: 5,
	}
	// The 16-bit fields between the header and the energy, as the driver declares them: six sensors, and then
	// four video engines, 32 JPEG engines too, nothing, or a 64-bit bandwidth.
	for version, c := range map[byte]struct {
		fields int
		want   values
	}{4: {10, energy}, 5: {42, energy}, 6: {6, all}, 7: {10, all}, 8: {10, all}, 9: {10, values{}}} {
		table := append([]byte{0, 0, 1, version}, make([]byte, 2*c.fields)...)
		table = binary.LittleEndian.AppendUint64(table, 3e10<<16)
		table = binary.LittleEndian.AppendUint64(table, 77) // the driver's clock
		for _, count := range []uint32{1000, 1, 2, 3, 4, 5} {
			table = binary.LittleEndian.AppendUint32(table, count)
		}
		tree := sysfs.New(t, "mi300")
		must(t, os.WriteFile(tree.Path(first, gpuMetrics), table, 0o600))
		read, got := awaitReading(t, open(t, Options{SysfsRoot: tree.Root}), first, nil).Values, values{}
		for name := range all {
			if value, ok := read[name]; ok {
				got[name] = value
			}
		}
		equal(t, fmt.Sprint("version 1.", version), got, c.want)

		for length := range len(table) {
			cut := newReading(first)
			cut.setAMDCounters(table[:length])
			equal(t, "cycles in a table that is cut short", has(controlCycles)(cut), false)
		}
	}
}

func TestExportersCounters(t *testing.T) {
	amd := openPage(t, `amd_gpu_energy_consumed{gpu_id="0"} 2.5e13
amd_gpu_violation_current_accumulated_counter{gpu_id="0"} 1000
amd_gpu_violation_processor_hot_residency_accumulated{gpu_id="0"} 1
amd_gpu_violation_ppt_residency_accumulated{gpu_id="0"} 2
amd_gpu_violation_socket_thermal_residency_accumulated{gpu_id="0"} 3
amd_gpu_violation_vr_thermal_residency_accumulated{gpu_id="0"} 1.8446744073709552e19
amd_gpu_violation_hbm_thermal_residency_accumulated{gpu_id="0"} 0
`)
	equal(t, "AMD", awaitReading(t, amd, "gpu0", nil).Values, values{
		energyUsed: 2.5e13, controlCycles: 1000, processorHot: 1, powerLimited: 2, socketTooHot: 3, memoryTooHot: 0,
	})
	dcgm := openPage(t, `DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu="0"} 1500`+"\n")
	equal(t, "DCGM", awaitReading(t, dcgm, "gpu0", nil).Values, values{energyUsed: 1.5e6})
}

func TestCoolDownIgnoresAStaleCoolReading(t *testing.T) {
	var scrapes atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		celsius := []int{40, 40, 40, 40, 90, 90, 90, 45}[min(scrapes.Add(1), 8)-1]
		_, _ = fmt.Fprintf(w, "DCGM_FI_DEV_GPU_TEMP{gpu=\"0\"} %d\n", celsius)
	})
	must(t, open(t, Options{MetricsURL: url, Remote: true, Interval: time.Millisecond}).WaitCool(t.Context(), 50))
	equal(t, "scrapes", scrapes.Load(), 8)
}
