package main

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

func TestOnlyAStatedRoleIsRecorded(t *testing.T) {
	long(t)
	dir, url, address := t.TempDir(), startEngine(t, engine.Config{}), loopback.FreeAddress(t)
	invoke(t, exitPass, "run", "--stock", url, "--patched", startEngine(t, engine.Config{}), "--out", dir, small)
	stock, patched := opened(t, dir, "stock"), opened(t, dir, "patched")
	if stock.Role != record.Stock || patched.Role != record.Patched {
		t.Errorf("run recorded %q and %q", stock.Role, patched.Role)
	}
	for _, test := range []struct {
		want  record.Role
		flags []string
	}{
		{"", with("--url", url, "--label", "patched")},
		{record.Stock, with("--url", url, "--side", "stock")},
		{record.Patched, with("--url", url, "--side", "patched")},
		{record.Patched, with("--url", url, "--baseline", stock.Dir)},
		{record.Patched, with("--url", address, "--cmd", serveCommand(t, address), "--patched-expect", "listening")},
	} {
		out := t.TempDir()
		invoke(t, exitPass, "capture", "--out", out, smallWorkload, noSensors, test.flags)
		if got := opened(t, out).Role; got != test.want {
			t.Errorf("%q recorded %q, want %q", test.flags, got, test.want)
		}
	}
}
