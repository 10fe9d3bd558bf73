package config

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestArgsGiveTheSameGate(t *testing.T) {
	want := Gate{Tolerance: "noise", Speed: new(false)}
	for setting := range settingsOf(&want) {
		if setting.value.Type() == reflect.TypeFor[List]() {
			setting.value.SetString("-5," + setting.key() + "=10@8")
		}
	}
	got, err := loaded(t, "", want.Args()[1:]...) // the first names an empty config file
	if err != nil || !reflect.DeepEqual(got.Gate, want) {
		t.Errorf("%q gave %+v, %v", want.Args(), got.Gate, err)
	}
}

func TestArgsOfEveryKindOfSetting(t *testing.T) {
	type section struct {
		On     bool     `toml:"on_by_default"`
		Off    bool     `toml:"off"`
		Count  *int     `toml:"count"`
		Share  float64  `toml:"share"`
		Wait   Duration `toml:"wait"`
		Levels []int    `toml:"levels"`
		Other  int      `toml:"other" only:"run"`
	}
	got := argsOf(&section{false, false, new(0), 0.5, Duration{time.Minute}, []int{1, 8}, 3}, &section{On: true})
	want := []string{"--on-by-default=false", "--count=0", "--share=0.5", "--wait=1m0s", "--levels=1", "--levels=8"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
