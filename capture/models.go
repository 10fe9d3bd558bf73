package capture

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// commonAdapters are those that all the servers list.
func commonAdapters(servers []record.Server) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(servers[0].Adapters)), func(name string) bool {
		return slices.ContainsFunc(servers, func(s record.Server) bool { return !slices.Contains(s.Adapters, name) })
	})
}

// chooseModels reads the model that each request of a file names, now that the servers' adapters are known.
//
// A file that names one model throughout, as a batch file for another service does, goes to the model of the run. That
// is unless it names an adapter and --model was not given. In any other file each name must be the servers'.
func (f fitting) chooseModels(set *workload.Set) error {
	if !slices.ContainsFunc(set.Requests, func(r record.Request) bool { return r.Model != "" }) {
		return nil
	}
	set.Requests = slices.Clone(set.Requests)
	named, adapters := map[string]map[string]bool{}, commonAdapters(f.servers)
	for _, request := range set.Requests {
		if named[request.Phase] == nil {
			named[request.Phase] = map[string]bool{}
		}
		if request.Model != "" || len(adapters) > 0 { // without adapters, there is only one model that a name can mean
			named[request.Phase][request.Model] = true
		}
	}
	chosen := slices.ContainsFunc(f.Sides, func(side *Side) bool { return side.server.Target.Model != "" })
	replaced := map[string]bool{}
	for i := range set.Requests {
		request := &set.Requests[i]
		name, alone := strings.TrimPrefix(request.Model, f.servers[0].Model+":"), len(named[request.Phase]) == 1
		isOwn := slices.ContainsFunc(f.servers, func(s record.Server) bool { return s.Model == name })
		switch {
		case name == "", name == record.BaseModel:
		case slices.Contains(adapters, name) && (!alone || !chosen):
			request.Model = name
		case alone:
			request.Model, replaced[name] = "", !isOwn
		case isOwn && len(adapters) > 0 && !chosen:
			request.Model = record.BaseModel // llama.cpp would otherwise apply all its adapters
		case isOwn:
			request.Model = ""
		case f.live != nil || f.stored != nil: // a dry run does not know the servers
			return fmt.Errorf("request %q asks for the model %.60q, and the servers have only %.60q and the adapters "+
				"%.60q: load it on both, or change the file", request.ID, name, f.servers[0].Model, adapters)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(replaced)) {
		if replaced[name] {
			set.Notes = append(set.Notes, fmt.Sprintf("The requests that name the model %.40q go to that of the run, "+
				"which --model chooses.", name))
		}
	}
	return nil
}
