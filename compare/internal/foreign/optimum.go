package foreign

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// An optimum-benchmark report times one batch, generated again and again inside one process.
type optimumReport struct {
	Load      optimumPhase `json:"load"`
	LoadModel optimumPhase `json:"load_model"` // the later name of load
	Generate  optimumPhase `json:"generate"`
	Prefill   optimumPhase `json:"prefill"`
	Decode    optimumPhase `json:"decode"`
	PerToken  optimumPhase `json:"per_token"`
}

type optimumPhase struct {
	Memory struct {
		Unit        string
		RAM         amount `json:"max_ram"`
		VRAM        amount `json:"max_global_vram"`
		ProcessVRAM amount `json:"max_process_vram"`
	}
	Latency struct {
		Unit                            string
		Values                          []amount
		Count                           count
		Mean, P50, P90, P95, P99, Stdev amount
	}
	Throughput struct {
		Unit  string
		Value amount
	}
	Energy struct { // of one iteration
		Unit string
		GPU  amount
	}
}

const (
	megabyte     = 1e6
	kilowattHour = 3.6e6 // J
)

func (p optimumPhase) checkUnits() error {
	for _, unit := range [][2]string{{p.Memory.Unit, "MB"}, {p.Latency.Unit, "s"}, {p.Energy.Unit, "kWh"}} {
		if unit[0] != "" && unit[0] != unit[1] {
			return fmt.Errorf("a unit is %.20q where %s was expected; give the file as the tool wrote it", unit[0],
				unit[1])
		}
	}
	return nil
}

func (p optimumPhase) times() []float64 { return known(p.Latency.Values, 1) }

func (p optimumPhase) latency() *stat.Distribution {
	l := p.Latency
	stated := summary{N: l.Count, Mean: l.Mean, P50: l.P50, P90: l.P90, P95: l.P95, P99: l.P99, Stdev: l.Stdev}
	return cmp.Or(stat.Describe(p.times()), stated.latency(1))
}

func (p optimumPhase) rate(unit string) *float64 {
	if p.Throughput.Unit != unit {
		return nil
	}
	return p.Throughput.Value.value
}

// volume is what one iteration gets through, which the report gives only as a rate.
func (p optimumPhase) volume(unit string) *int {
	latency := p.latency()
	if latency == nil || latency.Mean == nil {
		return nil
	}
	return rounded(amount{p.rate(unit)}.times(*latency.Mean))
}

func readOptimum(d *document) (*parsedFile, error) {
	var in optimumReport
	if err := d.decode(&in); err != nil {
		return nil, err
	}
	for _, phase := range []optimumPhase{in.Load, in.LoadModel, in.Generate, in.Prefill, in.Decode, in.PerToken} {
		if err := phase.checkUnits(); err != nil {
			return nil, err
		}
	}
	prefill, decode := in.Prefill.Memory, in.Decode.Memory
	level := &loadLevel{
		concurrency: 1, raw: samples{e2e: in.iterationTimes(), ttft: in.Prefill.times()},
		Setting: result.Setting{
			E2ES: in.Generate.latency(), TTFTS: in.Prefill.latency(), DecodeS: in.Decode.latency(),
			ITLS: in.PerToken.latency(), PrefillTokensS: in.Prefill.rate("tokens/s"),
			SummedDecodeTokensS: in.Decode.rate("tokens/s"),
			Resources: result.Resources{
				PeakHostMemoryBytes:  stat.Larger(prefill.RAM.times(megabyte), decode.RAM.times(megabyte)),
				PeakVRAMBytes:        stat.Larger(prefill.VRAM.times(megabyte), decode.VRAM.times(megabyte)),
				PeakProcessVRAMBytes: stat.Larger(prefill.ProcessVRAM.times(megabyte), decode.ProcessVRAM.times(megabyte)),
			},
		},
	}
	level.E2ES = cmp.Or(level.E2ES, stat.Describe(slices.Clone(level.raw.e2e)))
	side := &fileSide{loadS: cmp.Or(in.Load.latency(), in.LoadModel.latency()), levels: []*loadLevel{level}}
	side.note("The model ran in the tool's own process, with no server. Concurrency is the batch size, " +
		"a run is one iteration, and the prefill and summed decode rates are those of the whole batch.")
	if ram := cmp.Or(in.Load.Memory.RAM.value, in.LoadModel.Memory.RAM.value); ram != nil {
		side.note(fmt.Sprintf("Peak memory leaves out loading, when host memory reached %.1f GiB.",
			*ram*megabyte/(1<<30)))
	}
	if batch, steps := in.batch(); batch > 0 && steps > 0 {
		in.fillTokens(level, batch, steps)
	} else {
		side.note("The report does not show its batch size, so concurrency is given as 1 and throughput is not known.")
	}
	level.runs.e2e, level.runs.ttft, level.runs.tpot = level.raw.e2e, level.raw.ttft, level.raw.tpot
	level.derive()
	return oneSide(side), nil
}

// iterationTimes adds prefill to decode only where per-token tracking timed both in the same calls.
func (in *optimumReport) iterationTimes() []float64 {
	prefills, decodes := in.Prefill.times(), in.Decode.times()
	if times := in.Generate.times(); times != nil || in.PerToken.latency() == nil || len(prefills) != len(decodes) {
		return times
	}
	for i := range prefills {
		prefills[i] += decodes[i]
	}
	return prefills
}

// batch works out the batch size and the decode steps of an iteration, whose product is the decode volume.
func (in *optimumReport) batch() (size, steps int) {
	decoded := in.Decode.volume("tokens/s")
	sequences := in.Prefill.volume("samples/s")
	perToken, decode := in.PerToken.latency(), in.Decode.latency()
	if sequences == nil && perToken != nil && decode != nil {
		sequences = rounded(ratio(decoded, ratio(&perToken.N, &decode.N)))
	}
	if decoded == nil || sequences == nil || *sequences == 0 || *decoded%*sequences != 0 {
		return 0, 0
	}
	return *sequences, *decoded / *sequences
}

func (in *optimumReport) fillTokens(level *loadLevel, batch, steps int) {
	tokens := new(batch * (steps + 1)) // prefill gives each sequence its first token
	var rates, decodeRates []float64
	for _, decode := range in.Decode.times() {
		level.raw.tpot = append(level.raw.tpot, decode/float64(steps))
		decodeRates = stat.AppendKnown(decodeRates, ratio(&steps, &decode))
	}
	var wall float64
	for _, e2e := range level.raw.e2e {
		wall += e2e
		level.runs.throughput = stat.AppendKnown(level.runs.throughput, ratio(tokens, &e2e))
		rates = stat.AppendKnown(rates, ratio(new(steps+1), &e2e))
	}
	level.concurrency, level.TPOTS = batch, stat.Describe(slices.Clone(level.raw.tpot))
	level.OutputTokensS, level.DecodeTokensS = stat.Describe(rates), stat.Describe(decodeRates)
	if iterations := float64(len(level.raw.e2e)); iterations > 0 {
		level.WallS, level.completed = &wall, rounded(new(iterations*float64(batch)))
		level.OutputTokens = rounded(new(iterations * float64(*tokens)))
		if prompt := in.Prefill.volume("tokens/s"); prompt != nil {
			level.InputTokens = rounded(new(iterations * float64(*prompt)))
		}
	}
	// Without a GPU the tool writes 0.
	energy := sum(in.Prefill.Energy.GPU.times(kilowattHour), in.Decode.Energy.GPU.times(kilowattHour))
	if energy != nil && *energy > 0 {
		level.EnergyJPerOutputToken = ratio(energy, tokens)
	}
}
