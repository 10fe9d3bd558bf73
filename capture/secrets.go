package capture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// withoutCredentials is a request body, or a part of one, as it may be stored.
func withoutCredentials(object []byte) []byte {
	return []byte(credential.InJSON(string(object)).Redacted())
}

// sameRequest reports whether two requests are equal but for their credentials and the spelling of their JSON.
func sameRequest(a, b record.Request) bool {
	line := func(request record.Request) []byte {
		var text bytes.Buffer
		_ = workload.Write(&text, []record.Request{request}) // a buffer takes every write
		return withoutCredentials(text.Bytes())
	}
	return bytes.Equal(line(a), line(b))
}

func markedFields(object []byte) []string { return credential.InJSON(string(object)).MarkedFields() }

// restoreCredentials takes the credentials that a baseline's requests have lost from the same requests in the
// source's files.
func restoreCredentials(requests []record.Request, source workload.Source) error {
	lacking := func(request record.Request) bool { return len(markedFields(request.Extra)) > 0 }
	if source.File == "" || !slices.ContainsFunc(requests, lacking) {
		return nil
	}
	given, err := workload.Build(workload.Source{
		File: source.File, MoreFiles: source.MoreFiles, Encoding: source.Encoding,
		PromptField: source.PromptField, PromptTemplate: source.PromptTemplate,
	}, nil)
	extras := map[string]json.RawMessage{}
	for _, request := range given.Requests {
		extras[request.ID] = request.Extra
	}
	for i, stored := range requests {
		restored := stored
		if _, original, isTraffic := strings.Cut(strings.TrimPrefix(stored.ID, stored.Phase+"/"), "/"); isTraffic &&
			extras[stored.ID] == nil {
			restored.Extra = extras[original] // a request at a rate is named after its phase, its round and that
		} else if restored.Extra = extras[stored.ID]; restored.Extra == nil {
			restored.Extra = extras[stored.Repeats] // a copy that fills a level is not in the file
		}
		if sameRequest(stored, restored) {
			requests[i] = restored
		}
	}
	return err
}

// checkNoMarks keeps the mark of a removed credential from being sent in its place, as it would be from a baseline's
// requests or from a command line that was copied out of a report.
func checkNoMarks(target server.Target, requests []record.Request) error {
	given := fmt.Sprint(target.URL, target.Model, target.Proxy, target.Headers, target.Command, target.StopCommand)
	if strings.Contains(given, credential.Mark) || len(markedFields(target.ExtraBody)) > 0 {
		return fmt.Errorf("the %s server's settings have %s where a credential was removed; put the real value back",
			target.Label, credential.Mark)
	}
	var replaced map[string]json.RawMessage
	_ = json.Unmarshal(target.ExtraBody, &replaced) // the client refuses what is no object
	for _, request := range requests {
		for _, field := range markedFields(request.Extra) {
			if _, ok := replaced[field]; !ok {
				return fmt.Errorf("request %q has %s in its field %q, because a capture stores no credential; "+
					"give the field in --extra-body, or give capture --baseline the original file in --requests",
					request.ID, credential.Mark, field)
			}
		}
	}
	return nil
}
