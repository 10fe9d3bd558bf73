package foreign

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// testSettings are what a tool says of how one test was run, by name. Results are repeats of one test only if all their
// settings are equal.
type testSettings map[string]string

// The settings that are not simply parameters of a test.
const (
	settingModel     = "model"
	settingModelSize = "size"
	settingModelFile = "file"
	settingVersion   = "version"
	settingTag       = "tag" // the user's own name for a result
	settingCPU       = "CPU"
	settingGPU       = "GPU"
)

func (s testSettings) key() string { return fmt.Sprintf("%q", map[string]string(s)) }

// differingSettings lists the settings in which two levels are known to differ.
func differingSettings(stock, patched *loadLevel) (found []result.Difference) {
	for _, name := range settingNames([]*loadLevel{stock, patched}) {
		a, stockHas := stock.settings[name]
		b, patchedHas := patched.settings[name]
		if stock.omitsDefaults && patched.omitsDefaults && name != settingVersion {
			if !stockHas {
				a, stockHas = "default", true
			}
			if !patchedHas {
				b, patchedHas = "default", true
			}
		}
		if stockHas && patchedHas && a != b {
			found = append(found, result.Difference{Name: name, Stock: a, Patched: b})
		}
	}
	return found
}

func settingNames(levels []*loadLevel) []string {
	names := map[string]bool{}
	for _, level := range levels {
		for name := range level.settings {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// nameLevels adds to each level's phase the settings that tell it from the other levels of that load. A setting that
// varies on one side is named on all sides, so that a level can be paired only with one that has the same value.
func nameLevels(sides ...*fileSide) {
	varied := map[loadKey][]string{}
	for _, side := range sides {
		byLoad := map[loadKey][]*loadLevel{}
		for _, level := range side.levels {
			if level.settings != nil {
				level.phase = level.test
				byLoad[level.load()] = append(byLoad[level.load()], level)
			}
		}
		for load, levels := range byLoad {
			varied[load] = append(varied[load], variedSettings(levels)...)
		}
	}
	for load, names := range varied {
		varied[load] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	for _, side := range sides {
		for _, level := range side.levels {
			if level.settings != nil {
				level.phase = level.nameWith(varied[level.load()])
			}
		}
		side.numberRepeatedNames()
	}
}

// variedSettings leaves out a model's size and file, which make long names, unless levels differ in nothing else.
func variedSettings(levels []*loadLevel) (varied []string) {
	distinct := func(names ...string) int {
		seen := map[string]bool{}
		for _, level := range levels {
			seen[level.nameWith(names)] = true
		}
		return len(seen)
	}
	for _, name := range settingNames(levels) {
		if name != settingModelSize && name != settingModelFile && distinct(name) > 1 {
			varied = append(varied, name)
		}
	}
	for _, name := range []string{settingModelSize, settingModelFile} {
		if with := append(slices.Clone(varied), name); distinct(with...) > distinct(varied...) {
			varied = with
		}
	}
	return varied
}

func (l *loadLevel) nameWith(settings []string) string {
	const longestValue = 60
	parts := []string{l.test}
	for _, name := range settings {
		if value := l.settings[name]; len(value) > longestValue {
			parts = append(parts, fmt.Sprintf("%s=%.40s~%08x", name, value, crc32.ChecksumIEEE([]byte(value))))
		} else if value != "" {
			parts = append(parts, name+"="+value)
		}
	}
	return strings.TrimPrefix(strings.Join(parts, "-"), "-")
}

// numberRepeatedNames tells apart the levels that still share a name, by their order in the file.
func (s *fileSide) numberRepeatedNames() {
	taken := map[loadKey]bool{}
	for _, level := range s.levels {
		name := level.phase
		for repeat := 2; taken[level.load()]; repeat++ {
			level.phase = strings.TrimPrefix(fmt.Sprintf("%s-again%d", name, repeat), "-")
		}
		taken[level.load()] = true
	}
}

// groupBy gathers the items that have one key, in the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// nameModel gives the side its model's name, if all its levels have the same.
func (s *fileSide) nameModel() {
	if len(groupBy(s.levels, func(l *loadLevel) string { return l.settings[settingModel] })) == 1 {
		s.model = s.levels[0].settings[settingModel]
	}
}
