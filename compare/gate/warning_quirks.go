package gate

// logprobQuirks tells of a server whose logprobs are not simply the model's. The verdict is about the model, so a patch
// that brings such a quirk would otherwise pass unremarked.
func logprobQuirks(whole subject, _ *Verdict) (warnings []string) {
	if server := whole.result.Stock.Server; server != nil {
		warnings = server.LogprobQuirks("The stock server")
	}
	if server := whole.result.Patched.Server; server != nil {
		warnings = append(warnings, server.LogprobQuirks("The patched server")...)
	}
	return warnings
}
