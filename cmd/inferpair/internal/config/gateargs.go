package config

import (
	"fmt"
	"os"
	"reflect"
	"slices"
)

// Args are the flags with which `inferpair compare` judges by this policy, whatever config file lies in its folder.
func (g Gate) Args() []string {
	// No flag lifts a limit that a config file sets, so an empty file is named in place of the default one.
	return append([]string{"--config=" + os.DevNull}, argsOf(&g, new(Defaults().Gate))...)
}

// Args are the flags of a workload, without those that have their defaults.
func (w Workload) Args() []string {
	defaults := Defaults().Workload
	usual := argsOf(&defaults, &defaults)
	return slices.DeleteFunc(argsOf(&w, &defaults), func(flag string) bool { return slices.Contains(usual, flag) })
}

// argsOf spells a section as compare's flags. A zero value is left out unless it overrides a default.
func argsOf(section, defaults any) (args []string) {
	preset := map[string]bool{}
	for setting := range settingsOf(defaults) {
		preset[setting.key()] = !setting.value.IsZero()
	}
	for setting := range settingsOf(section) {
		value := reflect.Indirect(setting.value)
		only := setting.tag.Get("only")
		if !value.IsValid() || setting.value.IsZero() && !preset[setting.key()] || only != "" && only != "compare" {
			continue
		}
		add := func(item reflect.Value) { args = append(args, fmt.Sprintf("--%s=%v", setting.flagName(""), item)) }
		if value.Kind() != reflect.Slice {
			add(value)
			continue
		}
		for _, item := range value.Seq2() {
			add(item)
		}
	}
	return args
}
