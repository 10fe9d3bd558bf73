package telemetry

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

var (
	hwmonFiles = []string{
		powerAverage, powerInput, powerCap, edgeTemp, junctionTemp, memoryTemp, coreClock, memoryClock, fanSpeed,
		coreVoltage,
	}
	deviceFiles = []string{vramUsed, vramTotal, gttUsed, gttTotal, coreBusy, memoryBusy, performanceLevel, gpuMetrics}
)

// amdCard reads one card's files. Which of them exist depends on the family.
type amdCard struct {
	address string
	files   []*sensorFile
}

func (m *Monitor) addAMD(root string) {
	// Only the DKMS build of the driver has a version.
	driver := strings.TrimSpace("amdgpu " + readText(filepath.Join(root, "sys/module/amdgpu/version")))
	for _, found := range findAMDCards(root) {
		card := &amdCard{address: found.address}
		card.addFiles(found.dir, deviceFiles)
		hwmon := hwmonDir(found.dir)
		card.addFiles(hwmon, hwmonFiles)
		if len(card.files) == 0 {
			m.note("GPU %s is not sampled: it has none of amdgpu's sensor files", found.address)
			continue
		}
		for _, file := range card.files {
			context.AfterFunc(m.life, file.close)
		}
		labels, product := card.describe(found.dir, hwmon)
		m.add(record.GPU{
			Address: found.address, Vendor: "AMD", Name: cmp.Or(product, found.name, found.id),
			ID: found.modelID(product), Driver: driver, Source: "amdgpu", Labels: labels,
		}, card)
	}
	if len(m.sources) > 0 && m.watcher != nil {
		m.watcher.accounts = append(m.watcher.accounts, newAMDAccount(root, m.watcher.dir, m.sources))
	}
}

func hwmonDir(device string) string {
	entries, _ := os.ReadDir(filepath.Join(device, "hwmon")) // a virtual function may have none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "hwmon") {
			return filepath.Join(device, "hwmon", entry.Name())
		}
	}
	return filepath.Join(device, "hwmon")
}

func (c *amdCard) addFiles(dir string, names []string) {
	// Following the links once saves the kernel doing so at every sample.
	if direct, err := filepath.EvalSymlinks(dir); err == nil {
		dir = direct
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			c.files = append(c.files, &sensorFile{name: name, path: path})
		}
	}
}

// describe reads the sensors' labels, and the name that Instinct cards carry.
// It reads the sensors too, so that any that hang are known before the first run.
func (c *amdCard) describe(device, hwmon string) (labels map[string]string, product string) {
	texts := []*sensorFile{{path: filepath.Join(device, "product_name")}}
	for _, file := range c.files {
		if sensor, _, _ := strings.Cut(file.name, "_"); strings.ContainsAny(sensor, "0123") {
			texts = append(texts, &sensorFile{name: file.name, path: filepath.Join(hwmon, sensor+"_label")})
		}
	}
	contents := readFiles(append(texts, c.files...))
	for _, file := range texts {
		file.close()
	}
	labels = map[string]string{}
	for i, file := range texts[1:] {
		if label := trim(contents[i+1]); label != "" {
			labels[file.name] = label
		}
	}
	return labels, trim(contents[0])
}

func (c *amdCard) read(context.Context) []Reading {
	reading := newReading(c.address)
	for i, content := range readFiles(c.files) {
		switch name := c.files[i].name; name {
		case gpuMetrics:
			if causes, ok := amdThrottle([]byte(content)); ok {
				reading.States[throttle] = causes
			}
			reading.setAMDCounters([]byte(content))
		case performanceLevel:
			if level := trim(content); level != "" {
				reading.States[name] = level
			}
		default:
			if value, err := strconv.ParseInt(trim(content), 10, 64); err == nil {
				reading.set(name, float64(value))
			}
		}
	}
	return []Reading{reading}
}
